"""What the pictures share."""

from typing import Any

from matplotlib import colormaps
lazy import matplotlib.pyplot as plt  # so that drawing on given axes opens no window

# From Okabe and Ito's palette, whose colours stay apart for colour-blind readers.
INLIER, OUTLIER, MODEL, BASELINE = "#0072B2", "#A6A6A6", "#D55E00", "#009E73"
# The strong colours first, and no grey, which is for rows without a label.
COLORS = [colormaps["tab20"](at) for at in (*range(0, 20, 2), *range(1, 20, 2)) if at // 2 != 7]


def instance_color(label: int) -> Any:
    return COLORS[label % len(COLORS)]


def new_axes(spatial: bool = False) -> Any:
    return plt.figure(layout="constrained").add_subplot(projection="3d" if spatial else None)
