"""Parameter groups for any optimiser, and AdamW and Muon with the keys that SGD has."""

from collections import defaultdict
from collections.abc import Callable
from typing import Annotated, Any

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor, nn

from yolov3.components import instantiate
from yolov3.models.heads import columns_of
from yolov3.signatures import Auto
from yolov3.training.orthogonalise import orthogonalise

REFINING_RATE = 0.1
Momentum = Annotated[float, Field(ge=0, lt=1)]


def build_optimizer(
    module: Any,
    refine: bool = False,
    *,
    backbone_lr_factor: Auto | NonNegativeFloat = 1.0,
    scale_lr: bool = True,
    **recipe: Any,
) -> torch.optim.Optimizer:
    """The optimiser gets `params`, as groups in which biases and norms do not decay.

    Each group has a `part`, "backbone" or "rest"; a `kind`, "hidden" or "outer" kernels, or "vector"; and its `share`
    of the optimiser's rate. "auto" for the backbone is settled by whoever knows that it is pretrained; here it is 1.
    """
    trainer, groups = module.trainer, []
    for (part, kind), parameters in _sorted_parameters(module).items():
        groups.append(
            {"params": parameters, "part": part, "kind": kind} | ({"weight_decay": 0} if kind == "vector" else {})
        )
    # With fp16, a fused step would unscale the gradients only after they were clipped.
    fused = trainer.precision != "16-mixed" and module.device.type in ("cpu", "cuda") and "foreach" not in recipe
    optimizer: torch.optim.Optimizer = instantiate(recipe | {"_partial_": False}, params=groups, fused=fused or None)
    # Each process adds a batch, and the rate follows: linearly for SGD, by the square root for the others.
    scale = trainer.world_size ** (1 if isinstance(optimizer, torch.optim.SGD) else 0.5) if scale_lr else 1
    for group in optimizer.param_groups:
        factor = backbone_lr_factor if group.get("part") == "backbone" and backbone_lr_factor != "auto" else 1
        group["share"] = group.get("share", 1) * scale * factor * (REFINING_RATE if refine else 1)
        group["lr"] *= group["share"]
    return optimizer


def _sorted_parameters(module: Any) -> dict[tuple[str, str], list[nn.Parameter]]:
    backbone = {parameter for layer in module.network.backbone_layers() for parameter in layer.parameters()}
    outputs = {layer.weight for layer in module.modules() if columns_of(layer)}
    groups: dict[tuple[str, str], list[nn.Parameter]] = {}
    for parameter in module.parameters():
        if parameter.squeeze().ndim < 2:  # biases, and norms' scales in any shape
            kind = "vector"
        else:  # Muon suits neither the first and last layers nor depthwise kernels, whose rows are unrelated
            kind = "outer" if parameter in outputs or parameter.shape[1] <= 3 or len(parameter) == 1 else "hidden"
        groups.setdefault(("backbone" if parameter in backbone else "rest", kind), []).append(parameter)
    return groups


class AdamW(torch.optim.AdamW):
    """torch's, with `momentum` for its first beta."""

    def __init__(
        self,
        params: Any,
        lr: PositiveFloat = 3e-3,
        momentum: Momentum = 0.9,
        weight_decay: NonNegativeFloat = 0.05,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, lr, (momentum, 0.99), weight_decay=weight_decay, fused=fused)


class Muon(AdamW):
    """Muon (Jordan et al., 2024): momentum whose update to each kernel is made orthogonal.

    Groups of the kind "hidden" take that step, and the others AdamW's, at `adamw_lr_factor` of the rate. torch's own
    Muon takes only matrices, one at a time, and always in bf16, which many CPUs must emulate.
    """

    def __init__(
        self,
        params: Any,
        lr: PositiveFloat = 0.04,
        adamw_lr_factor: PositiveFloat = 0.25,
        momentum: Momentum = 0.9,
        weight_decay: NonNegativeFloat = 0.05,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, lr, momentum, weight_decay, fused)
        for group in self.param_groups:
            group["share"] = 1 if group.get("kind") == "hidden" else adamw_lr_factor

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            if group.get("kind") == "hidden":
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
