import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.ops import batched_nms

from tests.inference.models import COLOUR_CFG, colour_model, save_checkpoint, scene, seeded_model
from yolov3 import Detector, hardware
from yolov3.data.source import DataSource, open_training_split
from yolov3.inference.backends import Settings, open_backend
from yolov3.inference.evaluate import evaluate
from yolov3.inference.limits import postprocessing_for
from yolov3.inference.loading import load_model
from yolov3.nms import nms
from yolov3.postprocess import as_predicted
from yolov3.spec import Postprocessing
from yolov3.structures import Prediction

pytestmark = pytest.mark.usefixtures("in_scratch")


def brownish():
    """Two cells that the colour model takes for red, and nearly as surely for green."""
    image = scene({})
    image[:64, :64] = image[64:, 128:192] = (148, 140, 0)
    return image


def labelled(root, image, rows, names="red\ngreen\nblue\n"):
    Path(root).mkdir()
    Image.fromarray(image).save(f"{root}/a.png")
    np.savetxt(f"{root}/a.txt", rows, "%d %.8f %.8f %.8f %.8f")
    Path(root, "classes.txt").write_text(names)
    return open_training_split(DataSource(root=root))


@pytest.fixture
def crowd(tmp_path):
    """A model, and an image that holds 512 of its objects."""
    model = colour_model(tmp_path, COLOUR_CFG.replace("width=128", "width=1024").replace("height=128", "height=512"))
    rows = [(0, (x + 0.5) / 32, (y + 0.5) / 16, 1 / 32, 1 / 16) for x in range(32) for y in range(16)]
    return model, labelled("crowd", scene({"red": (0, 0, 1024, 512)}, height=512, width=1024), rows)


@pytest.mark.parametrize(("count", "spread"), [(0, 1), (500, 30), (3000, 100), (3000, 2000)])
@pytest.mark.parametrize("iou", [0, 0.5, 1])
def test_nms_equals_torchvisions(count, spread, iou):
    random = np.random.default_rng(0)
    corners = random.integers(-spread, spread, (count, 2))  # whole numbers give overlaps of exactly the threshold
    xyxy = np.hstack([corners, corners + random.integers(0, 40, (count, 2))]).astype(np.float32)
    labels = random.integers(0, 3, count)
    expected = batched_nms(
        torch.tensor(xyxy + spread).double(), -torch.arange(count).double(), torch.tensor(labels), iou
    )
    np.testing.assert_array_equal(nms(xyxy, labels, iou), expected)


def test_an_object_gets_one_box_unless_the_user_or_the_labels_ask_for_more(cli, model):
    assert Detector.load(model)(brownish()).counts() == Detector.load(model, max_detections=2)(brownish()).counts()
    assert Detector.load(model)(brownish()).counts() == {"red": 2}
    assert Detector.load(model, only="green")(brownish()).counts() == {}
    labels = labelled(
        "both", brownish(), [(c, x, y, 0.25, 0.5) for c in (0, 1) for x, y in [(0.125, 0.25), (0.625, 0.75)]]
    )
    assert cli("predict", model, "both/a.png", "--multi-label").out == "both/a.png: 2 red, 2 green\n"
    assert json.loads(cli("eval", model, "both", "--json").out)["ap"] == pytest.approx(1)  # scoring sees both
    network, spec = load_model(model)
    spec = spec.model_copy(update={"postprocessing": postprocessing_for(labels, labels, 0.001, 0.5, "auto")})
    trained = save_checkpoint(load_model(model)._replace(network=network, spec=spec), Path("a.ckpt"))
    assert (
        len(Detector.load(trained)(brownish())) == 4 and len(Detector.load(trained, multi_label=False)(brownish())) == 2
    )


def test_a_rider_and_a_horse_are_two_objects():
    xyxy = np.array([[0, 0, 100, 100], [0, 0, 100, 60], [2, 2, 100, 100]], np.float32)
    scored = Prediction(xyxy, np.array([0.9, 0.8, 0.7], np.float32), np.arange(3))
    assert as_predicted(scored, Postprocessing()).labels.tolist() == [0, 1]


@pytest.mark.parametrize("tile", [0, 64])
def test_scored_boxes_at_a_threshold_are_what_predict_shows(tile):
    path = save_checkpoint(seeded_model(), Path("a.ckpt"))
    image = np.random.default_rng(0).integers(0, 256, (9, 13, 3), np.uint8).repeat(10, 0).repeat(10, 1)
    backend = open_backend(path, Settings(tile=tile), for_scoring=True)[0]
    scored = evaluate(backend, labelled("data", image, [(0, 0.5, 0.5, 0.2, 0.2)])).predictions
    shown = as_predicted(scored, backend.spec.postprocessing)
    assert len(shown.scores) < len(scored.scores)
    for rank in (5, 40):
        conf = float(shown.scores[rank : rank + 2].mean())
        found = Detector.load(path, conf=conf, tile=tile, precision="fp32")(image)
        np.testing.assert_allclose(found.xyxy, shown.xyxy[: rank + 1], atol=1e-3)


def test_limits_follow_the_data(cli, crowd):
    model, labels = crowd
    few = labelled("few", scene({}), [(0, 0.5, 0.5, 0.2, 0.2)])
    limits = [
        postprocessing_for(few, val, 0.001, 0.5, asked) for val, asked in [(few, "auto"), (labels, "auto"), (labels, 7)]
    ]
    assert [settings.max_detections for settings in limits] == [300, 1600, 7]
    result = cli("eval", model, "crowd", "--json")
    assert json.loads(result.out)["ap"] == pytest.approx(1) and "COCO's protocol counts 100" in result.err
    result = cli("eval", model, "crowd", "--json", "--max-detections", 256)
    assert json.loads(result.out)["ap"] == pytest.approx(51 / 101) and "leaves objects out in 1 of the 1" in result.err


def test_a_limit_that_is_hit_is_announced(cli, crowd):
    result = cli("predict", crowd[0], "crowd", "--json")
    assert "300 red" in result.err and "limit of 300 boxes was reached in 1" in result.err
    result = cli("predict", crowd[0], "crowd", "--json", "--max-detections", 600)
    assert "512 red" in result.err and "limit" not in result.err
    with pytest.warns(UserWarning, match="max_detections=300"):
        assert Detector.load(crowd[0])("crowd/a.png").at_limit


def test_an_older_checkpoint_repeats_the_score_that_it_logged(cli, crowd):
    record = {"source": {"root": str(Path("crowd").absolute())}, "train": crowd[1].name, "val": crowd[1].name}
    older = save_checkpoint(load_model(crowd[0]), Path("a.ckpt"), record)
    result = cli("eval", older, "--json")
    assert json.loads(result.out)["ap"] == pytest.approx(20 / 101) and "--coco-limit 1600" in result.err
    result = cli("eval", older, "--json", "--coco-limit", 1600, "--max-detections", 1600)
    assert json.loads(result.out)["ap"] == pytest.approx(1)


@pytest.mark.parametrize(("logged", "used"), [("fp32", "fp32"), ("bf16", "bf16"), ("fp16", "fp32"), (None, "bf16")])
def test_predict_computes_as_validation_did(model, monkeypatch, logged, used):
    monkeypatch.setattr(hardware, "pick_precision", lambda *_: torch.bfloat16)  # as on a processor that has it
    path = save_checkpoint(load_model(model), Path("a.ckpt"), {"precision": logged} if logged else {})
    assert Detector.load(path, device="cpu").backend.dtype == hardware.PRECISIONS[used]
