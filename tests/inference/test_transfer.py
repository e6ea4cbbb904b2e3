"""Matching classes by name, and carrying weights over to other classes."""

import pytest
import torch

from tests.inference.models import NARROW, colour_model, scene, seeded_model
from yolov3 import Detector
from yolov3.class_names import match_classes
from yolov3.errors import UserError
from yolov3.export.verify import probe_batches
from yolov3.inference.loading import load_model
from yolov3.inference.torch_backend import TorchBackend
from yolov3.models.build import build_model
from yolov3.spec import HeadSpec
from yolov3.storage.darknet.official import STOCK_HEADS
from yolov3.storage.transfer import transfer_weights


def backend(model):
    return TorchBackend(model, torch.device("cpu"), torch.float32)


def test_classes_match_by_name_one_to_one():
    darknet = ["motorbike", "aeroplane", "sofa", "pottedplant", "diningtable", "tvmonitor", "okapi"]
    coco = ["tv", "dining table", "potted plant", "couch", "airplane", "Motorcycle"]
    assert match_classes(darknet, coco) == {0: 5, 1: 4, 2: 3, 3: 2, 4: 1, 5: 0}
    assert match_classes(["sofa", "Cat", "cat"], ["couch", "sofa", "cat"]) == {0: 1, 2: 2}
    assert match_classes(["猫", "狗"], ["狗", "鸟"]) == {1: 0}
    assert match_classes(["-1", "1-1", "+"], ["1", "11", "-"]) == {}


def test_boxes_and_matching_classes_carry_over_to_new_anchors():
    source = seeded_model(names=("cat", "sofa", "dog"))
    heads = [HeadSpec(stride=h.stride, anchors=[(w * 2, s / 3) for w, s in h.anchors]) for h in STOCK_HEADS]
    target = seeded_model(names=("dog", "okapi", "couch", "yak"), heads=heads, seed=1)
    fresh = target.network.heads[0][1].weight[6].clone()
    text = transfer_weights(source, target)
    assert "kept: dog, couch." in text and "fresh: okapi, yak." in text
    images = probe_batches((64, 96))[0]
    old, new = backend(source)(images), backend(target)(images)
    torch.testing.assert_close(new[..., [0, 1, 2, 3, 4, 5, 7]], old[..., [0, 1, 2, 3, 4, 7, 6]], atol=1e-3, rtol=1e-4)
    assert torch.equal(target.network.heads[0][1].weight[6], fresh)


def test_a_wider_centre_range_keeps_boxes_nearly_in_place():
    source = seeded_model()
    target = seeded_model(heads=[head.model_copy(update={"scale_x_y": 2.0}) for head in STOCK_HEADS], seed=1)
    transfer_weights(source, target)
    images = probe_batches((64, 96))[0]
    moved = (backend(source)(images) - backend(target)(images))[..., :4].abs()
    assert moved.mean() < 0.2  # pixels


def test_a_cfg_network_takes_other_classes(tmp_path):
    source = load_model(colour_model(tmp_path))
    target = build_model(source.spec.model_copy(update={"class_names": ("blue",)}))
    assert "Nothing starts fresh" in transfer_weights(source, target)
    found = Detector(backend(target))(scene({"red": (0, 0, 64, 64), "blue": (64, 64, 128, 128)}))
    assert found[found.scores > 0.5].xyxy.tolist() == [[64, 64, 128, 128]]


def test_another_architecture_is_refused():
    with pytest.raises(UserError, match="another architecture"):
        transfer_weights(seeded_model(), seeded_model(NARROW | {"spp": True}))
