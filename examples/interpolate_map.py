"""Interpolates a map of heights from scattered points, and plots it as map.png.

The heights are the elevation model that matplotlib ships, so the map can be held against the truth.
"""

import numpy as np
import pairsum
from matplotlib import cbook
from matplotlib.figure import Figure

SURVEYED = 6000

truth = cbook.get_sample_data("jacksboro_fault_dem.npz")["elevation"][::2, ::2].astype(float)
grid = np.indices(truth.shape).reshape(2, -1).T
chosen = np.random.default_rng(0).choice(len(grid), SURVEYED, replace=False)
places, heights = grid[chosen], truth.ravel()[chosen]

# Far from all points a kernel predicts 0, so the mean is taken out and put back.
mean = heights.mean()
fit = pairsum.solve(places, heights - mean, ridge=1e-6, metric="matern32", bandwidth=8)
estimate = mean + fit.predict(grid).reshape(truth.shape)
error = np.sqrt(np.mean((estimate - truth) ** 2))
print(f"{fit.iterations} iterations with the {fit.preconditioner} preconditioner")
print(f"The map is off by {error:.1f} m, where the heights spread by {truth.std():.0f} m.")

figure = Figure(figsize=(13, 4), layout="constrained")
axes = figure.subplots(1, 3, sharex=True, sharey=True)
colours = {"cmap": "terrain", "vmin": truth.min(), "vmax": truth.max()}
axes[0].scatter(places[:, 1], places[:, 0], c=heights, s=3, **colours)
axes[1].imshow(estimate, **colours)
figure.colorbar(axes[2].imshow(truth, **colours), label="Height in metres")
for panel, title in zip(axes, [f"{SURVEYED:,} heights", "Interpolated", "Truth"], strict=True):
    panel.set(title=title, aspect="equal", xticks=[], yticks=[])
figure.savefig("map.png", dpi=120)
