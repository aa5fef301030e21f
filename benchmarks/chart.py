"""Draw docs/speed.png from the first table of docs/performance.md."""

from pathlib import Path

from matplotlib.figure import Figure

from gpuransac.plot.style import INLIER

DOCS = Path(__file__).parents[1] / "docs"


def main() -> None:
    page = (DOCS / "performance.md").read_text(encoding="utf-8")
    table = next(block for block in page.split("\n\n") if block.startswith("|"))
    rows = [[cell.strip() for cell in line.split("|")[1:4]] for line in table.splitlines()[2:]]
    names = [f"{work.partition(' (')[0]} ({peer})" for work, peer, _ in rows]
    speeds = [float(speed.removesuffix("x").replace(",", "")) for *_, speed in rows]

    figure = Figure(figsize=(8, 4.4), dpi=120, layout="constrained")
    ax = figure.subplots()
    bars = ax.barh(names, [speed - 1 for speed in speeds], left=1, color=INLIER)
    ax.bar_label(bars, [speed for *_, speed in rows], padding=3)
    ax.set(
        xscale="log", xlim=(1, 2 * max(speeds)), xlabel="times as fast as the peer, on one CPU core"
    )
    ax.xaxis.set_major_formatter("{x:g}x")
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "speed.png")


if __name__ == "__main__":
    main()
