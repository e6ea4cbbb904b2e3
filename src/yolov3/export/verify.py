"""Comparing an export with the PyTorch model that it was made from."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional as F

from yolov3 import boxes
from yolov3.errors import UserError
from yolov3.export.onnx_graph import NMS_OUTPUT, Decoding
from yolov3.inference.backends import Backend, Settings, open_backend
from yolov3.inference.runtimes import Runtime
from yolov3.models.build import Model
from yolov3.models.network import to_input
from yolov3.postprocess import as_predicted, postprocess
from yolov3.spec import MAX_STRIDE, Postprocessing
from yolov3.structures import Placement, Size


class Difference(NamedTuple):
    """The largest over all slots of all test images."""

    pixels: float  # of a corner; a box larger than the input counts as if shrunk to fit
    probability: float

    @property
    def is_rounding(self) -> bool:
        return self.pixels < 1 and self.probability < 0.01  # float32 gives about a thousandth of these


def reopen(path: Path) -> Backend:
    return open_backend(path, Settings(device="cpu", precision="fp32"))[0]


def probe_batches(size: Size) -> list[np.ndarray]:
    """Blotches of colour: one image at the model's size, and two at another to show that shapes are free."""
    generator = torch.Generator().manual_seed(0)
    other = (max(MAX_STRIDE, size[0] - MAX_STRIDE), size[1] + MAX_STRIDE)
    return [
        F.interpolate(255 * torch.rand(batch, 3, 12, 12, generator=generator), shape, mode="bilinear")
        .permute(0, 2, 3, 1)
        .to(torch.uint8)
        .numpy()
        for batch, shape in [(1, size), (2, other)]
    ]


@torch.inference_mode()
def difference(model: Model, exported: Backend, batches: Sequence[np.ndarray] = ()) -> Difference:
    reference, pixels, probabilities = Decoding(model).eval(), [], []
    for images in batches or probe_batches(model.spec.preprocessing.size):
        expected = reference(to_input(torch.from_numpy(images)))
        try:
            found = torch.as_tensor(exported(images))
        except Exception as error:  # each runtime has types of its own
            raise UserError(
                f"The export fails on an input of {images.shape[1]}x{images.shape[2]}, so it was not kept. The network "
                f"may have a layer whose trace works at only one input size. ({str(error).strip().splitlines()[0]})"
            ) from error
        if found.shape != expected.shape:
            return Difference(float("inf"), 1.0)
        oversize = (boxes.sides(expected[..., :4]).amax(-1, keepdim=True) / max(images.shape[1:3])).clamp(min=1)
        pixels.append(((found - expected)[..., :4] / oversize).abs().max())
        probabilities.append((found - expected)[..., 4:].abs().max())
    return Difference(torch.stack(pixels).max().item(), torch.stack(probabilities).max().item())


def nms_agrees(exported: Backend, settings: Postprocessing) -> bool:
    """Whether the NMS inside an export keeps what ours does."""
    assert isinstance(exported, Runtime)
    images = probe_batches(exported.spec.preprocessing.size)[1]
    rows = exported.output(NMS_OUTPUT, images)
    unclipped = Placement(1, 1, -1e6, -1e6, (2_000_000, 2_000_000))
    for index, decoded in enumerate(exported(images)):
        scored = postprocess(decoded, unclipped, settings)
        ours, theirs = as_predicted(scored, settings).scores, np.sort(rows[rows[:, 0] == index, 5])[::-1]
        if len(scored.scores) == settings.max_detections:  # the export's limit is for each class, so it keeps more
            theirs = theirs[: len(ours)]
        if len(ours) != len(theirs) or not np.allclose(ours, theirs, atol=1e-3):
            return False
    return True
