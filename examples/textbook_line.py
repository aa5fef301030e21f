"""The textbook's line fit, drawn beside least squares with the course of its search."""

import matplotlib.pyplot as plt
import numpy as np

import gpuransac as gr

rng = np.random.default_rng(0)
x = rng.uniform(0, 100, 200)
y = 0.8 * x + 10 + rng.normal(0, 2, 200)
y[:80] = rng.uniform(0, 140, 80)
points = np.column_stack([x, y])

fit = gr.fit(
    gr.Line(),
    points,
    threshold=5,
    sample_size=0.05,
    min_iterations=50,
    max_iterations=50,
    min_inliers=0.4,
    history=True,
)
print(f"y = {fit.params.slope:.2f} x + {fit.params.intercept:.1f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
gr.plot.fit(fit, points, left)
gr.plot.history(fit, right)
figure.savefig("textbook_line.png", dpi=90)
