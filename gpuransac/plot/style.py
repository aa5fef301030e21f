"""What the pictures share."""

from typing import Any

lazy import matplotlib.pyplot as plt  # so that drawing on given axes opens no window

# From Okabe and Ito's palette, whose colours stay apart for colour-blind readers.
INLIER, OUTLIER, MODEL, BASELINE = "#0072B2", "#A6A6A6", "#D55E00", "#009E73"


def new_axes(spatial: bool = False) -> Any:
    return plt.figure(layout="constrained").add_subplot(projection="3d" if spatial else None)
