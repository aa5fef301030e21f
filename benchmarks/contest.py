"""Timing tools side by side on the same scenes."""

from dataclasses import dataclass

import numpy as np

from benchmarks.child import clock
from benchmarks.scenes import Scene
from benchmarks.tools import Tool


@dataclass(frozen=True)
class Contest:
    name: str
    scenes: list[Scene]
    limits: tuple[float, float]
    """The ends of the ten log-spaced error limits of mAA."""
    tools: list[Tool]
    """The first one that is installed is the baseline of the speed ratios."""

    def run(self, seeds: int, verbose: bool = False) -> None:
        tools = [tool for tool in self.tools if tool.is_installed]
        for tool in tools:
            self._attempt(tool, seeds)  # the warm-up, on a seed of its own
        # Seed by seed, so that a slow spell of the machine falls on all tools alike.
        runs = [[self._attempt(tool, seed) for tool in tools] for seed in range(seeds)]
        seconds = np.mean([[time for time, _ in row] for row in runs], axis=0)
        errors = np.array([[each for _, each in row] for row in runs])
        accuracy = (errors[..., None] <= np.geomspace(*self.limits, 10)).mean(axis=(0, 3))

        print(f"\n{self.name}: {len(self.scenes)} problems, {seeds} seeds")
        print(f"  {'':42}{'total ms':>10}{'speed':>9}{'mAA':>7}")
        for tool, time, own in zip(tools, seconds, accuracy, strict=True):
            print(f"  {tool.name:42}{1e3 * time:10.2f}{seconds[0] / time:8.1f}x{own.mean():7.3f}")
        for tool in self.tools:
            if not tool.is_installed:
                print(f"  {tool.name:42}not installed")
        for scene, own in zip(self.scenes, accuracy.T, strict=True) if verbose else ():
            print(f"    {scene.name:40}", *[f"{value:5.2f}" for value in own])

    def _attempt(self, tool: Tool, seed: int) -> tuple[float, list[float]]:
        problems = [tool.prepare(scene.shuffled(seed)) for scene in self.scenes]
        start = clock()
        if tool.takes_many:
            estimates = tool.call(problems, seed)
        else:
            estimates = [tool.call(problem, seed) for problem in problems]
        seconds = clock() - start
        pairs = zip(self.scenes, estimates, strict=True)
        return seconds, [np.inf if found is None else scene.error(found) for scene, found in pairs]
