"""A cloud of particles flows onto a ring, down the gradient of the energy distance."""

import torch
from pairsum.torch import energy_distance

COUNT = 200
STEP = 0.2
MOMENTUM = 0.8

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
angles = torch.arange(COUNT, device=device) * (2 * torch.pi / COUNT)
ring = torch.stack([angles.cos(), angles.sin()], dim=1)
particles = (2 + torch.randn(COUNT, 2, device=device) / 3).requires_grad_()

velocities = torch.zeros_like(particles)
for step in range(201):
    loss = energy_distance(particles, ring)
    (gradient,) = torch.autograd.grad(loss, particles)
    # Each particle carries 1 / COUNT of the mass, and so of the gradient.
    velocities = MOMENTUM * velocities - COUNT * gradient
    with torch.no_grad():
        particles += STEP * velocities
    if step % 50 == 0:
        print(f"step {step:3}: energy distance {loss.item():.5f}")
