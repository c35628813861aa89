"""A kernel density of handwritten digits. It underflows in the tails; its logarithm does not."""

import numpy as np
import pairsum
from sklearn.datasets import load_digits

BANDWIDTH = 2.0

images, _ = load_digits(return_X_y=True)
X, unseen = images[:1500], images[1500:]
negatives = 16 - unseen


def log_density(targets):
    normaliser = np.log(len(X)) + X.shape[1] / 2 * np.log(2 * np.pi * BANDWIDTH**2)
    return pairsum.logsumexp(X, targets=targets, bandwidth=BANDWIDTH) - normaliser


print(f"mean log density of unseen digits {log_density(unseen).mean():.1f}")
print(f"mean log density of their negatives {log_density(negatives).mean():.1f}")
