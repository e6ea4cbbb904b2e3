"""Muon (Jordan et al., 2024): momentum whose update to each kernel is made orthogonal."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from yolov3.hardware import pick_precision

QUINTIC = (3.4445, -4.7750, 2.0315)  # Newton-Schulz coefficients that push singular values towards 1 quickly
ITERATIONS = 5


class Muon(torch.optim.AdamW):
    """Groups marked `muon=True` take Muon's step, and the others AdamW's.

    torch's own Muon takes only matrices, one at a time, and always in bf16, which many CPUs must emulate.
    """

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            if group.get("muon"):
                self._muon_step(group)
        super().step()
        return loss

    @torch.no_grad()
    def _muon_step(self, group: dict[str, Any]) -> None:
        by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for kernel in group["params"]:
            if kernel.grad is not None:
                by_shape[kernel.shape].append(kernel)
        beta = group["betas"][0]
        for kernels in by_shape.values():
            nesterov = []
            for kernel in kernels:
                assert kernel.grad is not None
                if not (state := self.state[kernel]):
                    # AdamW expects a `step` in every state that it loads.
                    state.update(momentum=torch.zeros_like(kernel), step=torch.tensor(0.0))
                nesterov.append(_rows(kernel.grad.lerp_(state["momentum"].lerp_(kernel.grad, 1 - beta), beta)))
                kernel.grad = None  # which also keeps AdamW's step off it
            updates = orthogonalise(torch.stack(nesterov).flatten(2))
            rate = group["lr"] * max(1, updates.shape[1] / updates.shape[2]) ** 0.5
            for kernel, update in zip(kernels, updates, strict=True):
                rows = _rows(kernel).mul_(1 - group["lr"] * group["weight_decay"])
                rows.sub_(update.reshape(rows.shape), alpha=rate)


def _rows(kernel: Tensor) -> Tensor:
    """A view in the order that channels-last kernels have in memory."""
    return kernel.movedim(1, -1)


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
