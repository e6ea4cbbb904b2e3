"""The Newton-Schulz iteration that Muon's step is made of."""

import torch
from torch import Tensor

from yolov3.hardware import pick_precision

QUINTIC = (3.4445, -4.7750, 2.0315)  # Newton-Schulz coefficients that push singular values towards 1 quickly
ITERATIONS = 5


def orthogonalise(matrices: Tensor) -> Tensor:
    """[n, rows, columns] with the same singular vectors, and singular values near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    if pick_precision(x.device) == torch.bfloat16:
        x = x.bfloat16()
    elif x.shape[2] > 1.5 * x.shape[1]:
        # The same iteration on the small Gram matrix alone: half the work for a 3x3 kernel, but it needs float32.
        gram = x @ x.mT
        product = factor = _quintic_factor(gram)
        for _ in range(ITERATIONS - 1):
            gram = factor @ gram @ factor
            factor = _quintic_factor(gram)
            product = factor @ product
        return product @ x
    for _ in range(ITERATIONS):
        x = _quintic_factor(x @ x.mT) @ x
    return x


def _quintic_factor(gram: Tensor) -> Tensor:
    a, b, c = QUINTIC
    factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
    factor.diagonal(dim1=1, dim2=2).add_(a)
    return factor
