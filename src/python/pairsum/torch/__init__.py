"""Sums over all pairs that PyTorch can differentiate, on CPU and GPU tensors."""

from pairsum.torch._functions import energy_distance, logsumexp, matvec

__all__ = ["energy_distance", "logsumexp", "matvec"]
