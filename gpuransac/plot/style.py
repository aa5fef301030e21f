"""What the pictures share."""

from typing import Any

# From Okabe and Ito's palette, whose colours stay apart for colour-blind readers.
INLIER, OUTLIER, MODEL, BASELINE = "#0072B2", "#A6A6A6", "#D55E00", "#009E73"


def new_axes(spatial: bool = False) -> Any:
    import matplotlib.pyplot as plt  # only here, so that drawing on given axes opens no window

    return plt.figure(layout="constrained").add_subplot(projection="3d" if spatial else None)
