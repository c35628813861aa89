"""How well 1,797 handwritten digits separate in pixel space, and each one's most typical image."""

import pairsum
from sklearn.datasets import load_digits

X, digits = load_digits(return_X_y=True)

samples = pairsum.silhouette_samples(X, digits)
for digit, row in pairsum.medoid(X, digits).items():
    print(f"digit {digit}: silhouette {samples[digits == digit].mean():.3f}, medoid in row {row}")
print(f"overall {samples.mean():.10f}")
