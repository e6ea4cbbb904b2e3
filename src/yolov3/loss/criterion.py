"""The criterion: it matches predictions to boxes, computes each term, and adds them up by their weights."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn

from yolov3.components import Part, Recorded, instantiate, make, recipe_of, target_of
from yolov3.errors import UserError
from yolov3.grid import Grid, flatten, grid_for
from yolov3.loss import terms as usual
from yolov3.loss.assigners import Assigner, BestAnchor
from yolov3.loss.ignore import IGNORE_RULES
from yolov3.loss.match import Match
from yolov3.signatures import Share
from yolov3.spec import HeadSpec
from yolov3.structures import Targets

Term = Callable[[Match], Tensor]


class LossOutput(NamedTuple):
    total: Tensor
    terms: dict[str, Tensor]  # weighted, so that they add up to the total; [heads], or one number
    counts: dict[str, Tensor]  # for an image

    @classmethod
    def of(cls, result: "LossOutput | Mapping[str, Tensor] | Tensor") -> "LossOutput":
        """A criterion may also return just its total, or just its terms by name."""
        if isinstance(result, Mapping):
            total = torch.stack([term.sum() for term in result.values()]).sum()
            return cls(total, {name: term.detach() for name, term in result.items()}, {})
        return cls(result, {}, {}) if isinstance(result, Tensor) else result


class YoloLoss(Recorded, nn.Module):
    """The three-scale loss. The defaults are Darknet's, and docs/losses.md has the formulas.

    Args:
        assigner: Chooses each box's positive slots.
        ignore, ignore_threshold: Which other slots are spared from the background term.
        reduction: Whether a term's sum is divided by the images, or by each head's slots in the batch.
        box_terms: "darknet" weighs small boxes more, and halves the size term.
        objectness: Whether a positive's objectness is taught 1 or its IoU.
        scale_x_y: How many cells wide the range of a predicted centre is. The model keeps it.
        lambda_xy, ...: The weights of the usual terms.
        terms: More terms by name: each a function or module that takes a `Match`, or a recipe for one with its
            `weight`. A usual term's name replaces that term, and None removes it.

    Example:
        >>> loss = YoloLoss(lambda_xy=2.5, terms={"mine": my_term})
        >>> loss(network(images), targets, spec.heads).total.backward()
    """

    def __init__(
        self,
        assigner: Part = BestAnchor,
        ignore: Literal["anchor_shape", "predicted_box"] = "predicted_box",
        ignore_threshold: Share = 0.7,
        reduction: Literal["per_image", "head_mean"] = "per_image",
        box_terms: Literal["plain", "darknet"] = "darknet",
        objectness: Literal["one", "iou"] = "one",
        scale_x_y: Annotated[float, Field(ge=1)] = 1.0,
        label_smoothing: Annotated[float, Field(ge=0, lt=0.5)] = 0.0,
        lambda_xy: NonNegativeFloat = 1.0,
        lambda_wh: NonNegativeFloat = 1.0,
        lambda_iou: NonNegativeFloat = 0.0,
        lambda_conf: NonNegativeFloat = 1.0,
        lambda_noobj: NonNegativeFloat = 1.0,
        lambda_cls: NonNegativeFloat = 1.0,
        terms: Mapping[str, Part | None] | None = None,
    ) -> None:
        super().__init__()
        self.assigner: Assigner = assigner if inspect.isfunction(assigner) else make(assigner)
        self.ignore, self.ignore_threshold = IGNORE_RULES[ignore], ignore_threshold
        self.reduction, self.scale_x_y = reduction, scale_x_y
        self.terms: dict[str, tuple[float, Term]] = {
            "xy": (lambda_xy, partial(usual.centre, favour_small=box_terms == "darknet")),
            "wh": (lambda_wh, partial(usual.size, favour_small=box_terms == "darknet")),
            "iou": (lambda_iou, usual.overlap),
            "obj": (lambda_conf, partial(usual.objects, towards_iou=objectness == "iou")),
            "cls": (lambda_cls, partial(usual.classes, smoothing=label_smoothing)),
            "noobj": (lambda_conf * lambda_noobj, usual.background),
        }
        for name, term in (terms or {}).items():
            usual_weight, _ = self.terms.pop(name, (1.0, None))
            if isinstance(term, Mapping):
                self.terms[name] = weighted_term(**{"weight": usual_weight} | recipe_of(term))
            elif term is not None:
                self.terms[name] = usual_weight, make(term) if isinstance(term, type) else term
        # Registered, so that a term's own parameters are trained, moved and saved.
        self.layers = nn.ModuleList(term for _, term in self.terms.values() if isinstance(term, nn.Module))

    def forward(self, maps: Sequence[Tensor], targets: Targets, heads: Sequence[HeadSpec]) -> LossOutput:
        with torch.autocast(maps[0].device.type, enabled=False):
            match = self.match(flatten(maps, heads), targets, grid_for(maps, heads))
            terms = {name: self._mean(name, weight * term(match), match) for name, (weight, term) in self.terms.items()}
            return LossOutput.of(terms)._replace(counts=match.counts())

    def match(self, logits: Tensor, targets: Targets, grid: Grid) -> Match:
        with torch.no_grad():
            claimed = self.assigner(logits, targets, grid)
        spare = partial(self.ignore, logits, targets, grid, threshold=self.ignore_threshold)
        return Match(logits, targets, grid, claimed, spare)

    def _mean(self, name: str, sums: Tensor, match: Match) -> Tensor:
        if not sums.ndim:  # the term has averaged itself
            return sums
        if sums.shape != match.grid.head_sizes.shape:
            raise UserError(
                f"The loss term {name} returns the shape {list(sums.shape)}. Return match.over_positives(...), "
                "match.over_negatives(...) or one number."
            )
        if self.reduction == "per_image":
            return sums / len(match.logits)
        if name == "cls":
            return sums / (match.head_won.sum((0, 1)) * match.class_logits.shape[2]).clamp(min=1)
        return sums / (len(match.logits) * match.grid.head_sizes)


def weighted_term(*, weight: NonNegativeFloat = 1.0, **recipe: Any) -> tuple[float, Term]:
    """A class is built with the recipe's other keys, and a function is called with them."""
    return weight, instantiate(recipe | {"_partial_": not inspect.isclass(target_of(recipe))})
