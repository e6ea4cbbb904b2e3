"""The two reference losses against figures computed by Darknet and by BobLiu20/YOLOv3_PyTorch."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from tests.support import HEADS, ROOT, settings_for, targets_of
from yolov3.components import make

REFERENCE = np.load(ROOT / "tests/reference/loss.npz")
WIDTH, HEIGHT = 320, 256


def run(preset, threshold):
    images = [[], [], []]
    for image, label, x, y, w, h in REFERENCE["targets"].tolist():
        box = np.array([x - w / 2, y - h / 2, x + w / 2, y + h / 2]) * ([WIDTH, HEIGHT] * 2)
        images[int(image)].append((*box, label))
    maps = [torch.tensor(REFERENCE[f"logits{head.stride}"], requires_grad=True) for head in HEADS]
    settings = settings_for(f"loss={preset}", f"ignore_threshold={threshold}")
    loss = make(settings["loss"])(maps, targets_of(*images), HEADS)
    loss.total.backward()
    return loss, maps


@pytest.mark.parametrize("threshold", [0.5, 0.7])
def test_darknet_gradients(threshold):
    _, maps = run("darknet", threshold)
    for head, output in zip(HEADS, maps, strict=True):
        expected = REFERENCE[f"darknet_grad{head.stride}_ignore{threshold}"]
        np.testing.assert_allclose(output.grad * 3, expected, atol=1e-5)  # theirs is a sum over the 3 images


@pytest.mark.parametrize("threshold", [0.5, 0.7])
def test_darknet_value_is_the_one_its_gradients_imply(threshold):
    """Darknet has gradients but no loss. They give back its targets, and the targets give the loss."""
    loss, maps = run("darknet", threshold)
    expected = dict.fromkeys(["obj", "noobj", "cls", "xy", "wh"], 0.0)
    for head, output in zip(HEADS, maps, strict=True):
        gradient = torch.tensor(REFERENCE[f"darknet_grad{head.stride}_ignore{threshold}"]).double()
        logits, gradient = (t.detach().double().unflatten(1, (3, 8)).movedim(2, -1) for t in (output, gradient))
        positive = gradient[..., 4] < 0
        expected["obj"] += F.softplus(-logits[..., 4][positive]).sum()
        expected["noobj"] += F.softplus(logits[..., 4][gradient[..., 4] > 0]).sum()
        for (_, anchor, _, _), row, slope in zip(positive.nonzero(), logits[positive], gradient[positive], strict=True):
            # The weight 2 - w * h belongs to the one box whose size explains the size gradient.
            sizes = torch.tensor(REFERENCE["targets"][:, 4:]).double()
            weights = 2 - sizes.prod(1, keepdim=True)
            errors = row[2:4] - (sizes * torch.tensor([WIDTH, HEIGHT]) / torch.tensor(head.anchors[anchor])).log()
            box = (weights * errors - slope[2:4]).abs().sum(1).argmin()
            bce = F.binary_cross_entropy_with_logits
            expected["wh"] += weights[box, 0] * errors[box].square().sum() / 2
            expected["xy"] += weights[box, 0] * bce(
                row[:2], row[:2].sigmoid() - slope[:2] / weights[box], reduction="sum"
            )
            expected["cls"] += bce(row[5:], (slope[5:] < 0).double(), reduction="sum")
    for term, value in expected.items():
        assert float(loss.terms[term].sum()) == pytest.approx(float(value) / 3, rel=1e-4), term


@pytest.mark.parametrize("threshold", [0.5, 0.7])
def test_classic_values_and_gradients(threshold):
    loss, maps = run("classic", threshold)
    for level, (head, output) in enumerate(zip(HEADS, maps, strict=True)):
        total, x, y, w, h, conf, cls = REFERENCE[f"classic_terms{head.stride}_ignore{threshold}"]
        ours = {name: float(by_head[level]) for name, by_head in loss.terms.items()}
        found = [sum(ours.values()), ours["xy"], ours["wh"], ours["obj"] + ours["noobj"], ours["cls"]]
        np.testing.assert_allclose(found, [total, 2.5 * (x + y), 2.5 * (w + h), conf, cls], rtol=1e-5)
        expected = REFERENCE[f"classic_grad{head.stride}_ignore{threshold}"]
        np.testing.assert_allclose(output.grad, expected, rtol=1e-3, atol=1e-7)
