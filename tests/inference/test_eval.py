import json

import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tests.inference.datasets import colour_data
from tests.inference.models import colour_model, save_checkpoint
from yolov3.inference.loading import load_model

AS_DARKNET = ("--conf", 0.005, "--iou", 0.45, "--json")


@pytest.fixture
def data(tmp_path):
    return colour_data(tmp_path / "data")


def scores(result):
    assert result.status == 0, result.err
    return json.loads(result.out)


def test_classes_are_matched_by_name_and_the_rest_listed(cli, model, data):
    result = cli("eval", model, data, "--json", "--max-detections", 2)  # green must not use up one of the two
    assert scores(result)["ap"] == scores(result)["voc_map"] == pytest.approx(1)
    assert "score 0: purple" in result.err and "left out: green" in result.err
    assert scores(cli("eval", model, data, "--json", "--split", "train"))["ap"] == pytest.approx(0.5)
    assert cli("eval", model, data).out.splitlines()[1].split() == ["Blue", "3", *["1.0000"] * 4]


def test_no_class_in_common_is_an_error(cli, tmp_path, data):
    result = cli("eval", colour_model(tmp_path, names="abc"), data)
    assert result.status == 2 and "--names" in result.err


def test_a_checkpoint_remembers_its_data_and_split(cli, tmp_path, model, data):
    validation = {"source": {"root": str(data), "classes": ["purple"]}, "train": "val", "val": "train"}
    run = save_checkpoint(load_model(model), tmp_path / "run/checkpoints/best.ckpt", validation).parents[1]
    assert scores(cli("eval", run, "--json", "--classes", "red,purple"))["ap"] == pytest.approx(0.5)
    moved = colour_data(tmp_path / "moved/data")
    assert scores(cli("eval", run, moved, "--json", "--classes", "red,purple"))["ap"] == pytest.approx(0.5)
    assert "The data has: purple." in cli("eval", run, moved).err
    other = colour_data(tmp_path / "other", splits=["test"])
    assert scores(cli("eval", run, other, "--json"))["ap"] == pytest.approx(1)
    assert "does not record a data set" in cli("eval", model).err


def test_result_files_are_in_the_official_forms(cli, tmp_path, model, data):
    files = ("--coco-results", tmp_path / "r.json", "--voc-results", tmp_path / "voc", "--report", tmp_path / "r.html")
    assert cli("eval", model, data, *files).status == 0
    truth = COCO(data / "annotations/instances_val.json")
    official = COCOeval(truth, truth.loadRes(str(tmp_path / "r.json")), "bbox")
    official.evaluate(), official.accumulate(), official.summarize()
    assert official.stats[0] == pytest.approx(1)
    image, _, *corners = (tmp_path / "voc/comp4_det_val_red.txt").read_text().splitlines()[1].split()
    assert (image, list(map(float, corners))) == ("101", [65, 1, 128, 64])
    assert "purple" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "folder", "darknet"),
    [
        ("voc", "voc100/VOCdevkit", {"voc07_map": 0.818095, "voc_map": 0.827340}),
        ("coco", "coco96", {"ap": 0.166618, "ap50": 0.338325, "ap75": 0.148253, "ar100": 0.235025}),
    ],
)
def test_trained_models_score_as_in_darknet(cli, shared, name, folder, darknet):
    model, names = shared / f"darknet/nano-{name}.weights", shared / f"darknet/{name}.names"
    found = scores(cli("eval", model, shared / "data" / folder, "--names", names, *AS_DARKNET))
    assert {key: found[key] for key in darknet} == pytest.approx(darknet, abs=0.01)
