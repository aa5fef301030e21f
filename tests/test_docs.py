"""The manual's examples run as written."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import gpuransac as gr

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", list(filter(python_blocks, PAGES)), ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page):
    exec(compile("\n".join(python_blocks(page)), page.name, "exec"), {"__name__": "example"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_textbook_example_draws_its_picture(capsys):
    runpy.run_path(ROOT / "examples" / "textbook_line.py")
    assert capsys.readouterr().out.startswith("y = 0.79 x + 10.")
    assert Path("textbook_line.png").stat().st_size > 10_000


def test_the_reconstruction_recovers_the_walk():
    poses = runpy.run_path(ROOT / "examples" / "reconstruction.py")["poses"]
    angles = np.linspace(0, 1, 6)
    truth = np.c_[10 * np.sin(angles), -angles, -10 * np.cos(angles)]
    centers = np.array([poses[view][1] for view in range(6)])
    assert gr.fit(gr.Similarity(), (centers, truth), 0.05).n_inliers == 6
