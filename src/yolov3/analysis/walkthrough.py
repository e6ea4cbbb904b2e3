"""One image taken through a model by the package's own steps, with every result on the way kept."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from yolov3.components import Part, make, recipe_of
from yolov3.data.labels import LabelSet
from yolov3.grid import Grid, decode, flatten, grid_for
from yolov3.inference.detections import Detections
from yolov3.loss import Match
from yolov3.models import YOLOv3
from yolov3.models.build import Model
from yolov3.models.network import to_input
from yolov3.postprocess import postprocess
from yolov3.preprocess import checked_size, preprocess
from yolov3.spec import ModelSpec, Postprocessing, Preprocessing
from yolov3.structures import Placement, Targets, Truth


@dataclass(frozen=True)
class Walkthrough:
    spec: ModelSpec
    image: np.ndarray
    truth: Truth
    canvas: np.ndarray  # the network's input, as uint8 [height, width, 3]
    placement: Placement
    targets: Targets  # the truth on the canvas, as a batch of one
    maps: dict[str, list[Tensor]]  # the outputs of "backbone", "neck" and "head", each from the coarsest
    grid: Grid
    logits: Tensor  # [1, slots, 5 + classes]
    decoded: Tensor  # [slots, 5 + classes]

    def match(self, loss: Part, ignore_threshold: float) -> Match:
        """The positives and the spared slots, as that loss would choose them in training."""
        criterion = make(recipe_of(loss) | {"ignore_threshold": ignore_threshold})
        return criterion.match(self.logits, self.targets, self.grid)

    def detect(self, conf: float, iou: float) -> Detections:
        """`iou=1` suppresses nothing."""
        found = postprocess(self.decoded, self.placement, Postprocessing(conf=conf, iou=iou, max_detections=5000))
        return Detections(*found, self.spec.class_names, self.image)


@torch.no_grad()
def walk_through(model: Model, image: np.ndarray, truth: Truth, size: int = 416) -> Walkthrough:
    """For a model trained here. The image needs at least one box."""
    network, heads = model.network.eval(), model.spec.heads
    assert isinstance(network, YOLOv3)
    canvas, placement = preprocess(image, Preprocessing(size=checked_size(size)))
    labels = torch.tensor(truth.labels)[None]
    targets = Targets(torch.tensor(placement.to_input(truth.xyxy))[None], labels, torch.ones(labels.shape))

    maps: dict[str, list[Tensor]] = {}
    with network.neck.register_forward_hook(lambda _, given, merged: maps.update(backbone=given[0], neck=merged)):
        maps["head"] = network(to_input(torch.from_numpy(canvas)[None]))
    grid, logits = grid_for(maps["head"], heads), flatten(maps["head"], heads)
    decoded = decode(logits, grid.slots)[0]
    return Walkthrough(model.spec, image, truth, canvas, placement, targets, maps, grid, logits, decoded)


def tiled_scene(labels: LabelSet, rows: int, columns: int) -> tuple[np.ndarray, Truth]:
    """The first images of a set, which must be of one size, joined into one with their boxes."""
    height, width = labels.size(0)
    image, truths = np.empty((rows * height, columns * width, 3), np.uint8), []
    for index in range(rows * columns):
        top, left, truth = index // columns * height, index % columns * width, labels.truth(index)
        image[top : top + height, left : left + width] = labels.image(index)
        truths.append(truth._replace(xyxy=truth.xyxy + np.array([left, top] * 2, np.float32)))
    return image, Truth(*map(np.concatenate, zip(*truths, strict=True)))
