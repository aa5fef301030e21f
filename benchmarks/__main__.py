"""Time gpuransac beside its peers on one core, and measure its limits. Needs Linux."""

# ruff: noqa: E402
import os

CORES = sorted(os.sched_getaffinity(0))
os.sched_setaffinity(0, CORES[:1])  # before any library counts the cores and starts threads

from pathlib import Path

import click

from benchmarks import (
    auto,
    child,
    cpu,
    detection,
    folders,
    forests,
    interfaces,
    limits,
    pairs,
    paper,
    powerlines,
    scoring,
    surface,
    verdicts,
)
from gpuransac import backends

LIMITS = {
    "start-up": limits.start_up,
    "scaling": lambda: limits.scaling(CORES),
    "memory": limits.memory,
    "extremes": limits.extremes,
    "scoring": scoring.on_cpu,
    "distances": forests.distances,
    "folder": lambda: folders.homographies(CORES),
    "ellipses": detection.ellipses,
    "instances": detection.instances,
    "plant": lambda: detection.plant(CORES),
    "corridors": powerlines.generated,
    "patches": detection.patches,
    "auto": auto.generated,
    "noise": verdicts.noise,
}
WITH_DATA = {
    "wires": detection.wires,
    "survey": powerlines.real,
    "cans": detection.cans,
    "multimodel": detection.multimodel,
    "auto-tables": auto.tables,
    "auto-matches": auto.matches,
    "shuffled": verdicts.matches,
    "kinds": pairs.kinds,
    "pruning": forests.pruning,
    "regressors": forests.regressors,
    "cmrf": forests.cmrf,
    "paper": paper.experiment,
}
AT_EVERY_SIZE = {
    "every-model": surface.every_model,
    "every-detection": interfaces.detections,
    "every-estimator": interfaces.estimators,
    "every-command": interfaces.command,
}
REAL = cpu.REAL | pairs.REAL
NAMES = [*cpu.GENERATED, *REAL, *LIMITS, *WITH_DATA, *AT_EVERY_SIZE]


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder with clouds/, uci/ and the matches. Without it, only generated data is used.",
)
@click.option("--seeds", default=5, show_default=True, type=click.IntRange(1))
@click.option(
    "--rows",
    multiple=True,
    default=(50, 5000, 5_000_000),
    show_default=True,
    type=click.IntRange(20),
    help="A size for the benchmarks named every-...",
)
@click.option(
    "--peer-python",
    default=child.python,
    metavar="PROGRAM",
    help="An older Python that has the peers of older-peers.txt.",
)
@click.option("--verbose", is_flag=True, help="Also print each problem's accuracy.")
def main(
    names: tuple[str, ...],
    data: Path | None,
    seeds: int,
    rows: tuple[int, ...],
    peer_python: str,
    verbose: bool,
) -> None:
    child.python = peer_python
    print(backends.get("cpu").describe())
    for name in names or NAMES:
        if name in LIMITS:
            LIMITS[name]()
        elif name in AT_EVERY_SIZE:
            AT_EVERY_SIZE[name](rows)
        elif name in cpu.GENERATED:
            cpu.GENERATED[name]().run(seeds, verbose)
        elif data and name in WITH_DATA:
            WITH_DATA[name](data)
        elif data:
            REAL[name](data).run(seeds, verbose)
        else:
            print(f"\n{name}: skipped, because it needs --data")


main()
