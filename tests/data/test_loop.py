"""Label a few, pre-label the rest, join, and look for false alarms, with a model that knows coloured squares."""

import json

import pytest

from tests.data.writers import contents, source, write, xml
from tests.inference.models import colour_model, save_checkpoint, save_scene
from yolov3 import Detector
from yolov3.data.source import DataSource, open_training_split
from yolov3.errors import UserError
from yolov3.inference.loading import load_model

RED, BLUE = ("red", 0, 0, 64, 64), ("blue", 64, 64, 128, 128)


@pytest.fixture
def model(tmp_path):
    return colour_model(tmp_path)


@pytest.fixture
def few(tmp_path):
    save_scene(tmp_path / "few/a.png", {"red": RED[1:]})
    return write(tmp_path / "few/a.xml", xml([RED], "a.png", (256, 128))).parent


@pytest.mark.parametrize("data_format", ["yolo", "voc", "coco"])
def test_pre_labels_are_joined_and_drawn_pictures_are_not(data_format, model, few, tmp_path, cli):
    rest = save_scene(tmp_path / "rest/b.png", {"blue": BLUE[1:]}).parent
    assert cli("predict", model, rest, "--save", f"media,images,{data_format}", "--out", tmp_path / "pre").status == 0
    labels = open_training_split(DataSource(root=[str(few), str(tmp_path / "pre")]))
    assert contents(labels) == {"a": [RED], "b": [BLUE]}


@pytest.mark.parametrize("out", [[], ["--out", "results"]])
@pytest.mark.parametrize("save", ["media,yolo,crops,json,counts", "images,voc"])
def test_results_inside_a_data_set_are_not_read_as_more_of_it(out, save, model, few, cli, monkeypatch, capsys):
    monkeypatch.chdir(few)
    assert cli("predict", model, ".", "--save", save, *out).status == 0
    labels = open_training_split(source(few))
    assert (contents(labels), labels.path(0)) == ({"a": [RED]}, few / "a.png")
    assert "data.root=[DATA,FOLDER]" in capsys.readouterr().err


@pytest.mark.parametrize("empty_label_files", [False, True])
def test_eval_on_backgrounds_counts_false_alarms(empty_label_files, model, tmp_path, cli):
    for name, squares in {"clear": {}, "poster": {"red": RED[1:], "blue": BLUE[1:]}, "wall": {}, "yard": {}}.items():
        path = save_scene(tmp_path / f"empty/{name}.png", squares)
        if empty_label_files:
            write(path.with_suffix(".txt"), "")
    result = json.loads(cli("eval", model, tmp_path / "empty", "--json").out)
    assert [image["false_alarms"] for image in result["per_image"]] == [0, 2, 0, 0]
    assert (result["false_alarms_per_image"], result["per_class"]) == (0.5, {"red": 1, "blue": 1})
    printed = cli("eval", model, tmp_path / "empty").out
    assert "poster.png: " in printed and "wall.png" not in printed and "0.5 per image, in 1 of 4 images" in printed
    for option, value in {"--report": tmp_path / "r.html", "--backgrounds": tmp_path, "--unlabelled": "skip"}.items():
        refused = cli("eval", model, tmp_path / "empty", option, value)
        assert refused.status == 2 and f"so {option} " in refused.err


def test_backgrounds_beside_labelled_data_are_not_scored_in_silence(model, few, tmp_path, cli):
    empty = save_scene(tmp_path / "empty/wall.png", {}).parent
    for split, status in (("all", 0), ("backgrounds", 2)):
        result = cli("eval", model, few, "--backgrounds", empty, "--split", split)
        assert result.status == status and "yolov3 eval MODEL FOLDER" in result.err
    assert "false alarms" not in cli("eval", model, few, "--backgrounds", empty, "--split", "all+backgrounds").err


def test_a_models_names_are_read_in_the_given_encoding(model, few, tmp_path, cli):
    write(model.with_suffix(".names"), "红\n绿\n蓝".encode("gbk"))
    assert "--encoding gbk" in cli("predict", model, few, "--json").err
    assert (
        json.loads(cli("predict", model, few, "--json", "--encoding", "gbk").out)[0]["detections"][0]["class"] == "红"
    )
    assert "not an encoding" in cli("predict", model, few, "--json", "--encoding", "chinese windows").err


def test_an_encoding_is_refused_where_no_text_is_read(model, few, tmp_path, cli):
    checkpoint = save_checkpoint(load_model(model), tmp_path / "a.ckpt")
    export = ("export", checkpoint, "--format", "darknet", "--out", tmp_path / "out")
    moved = model.with_suffix(".names").rename(tmp_path / "names.txt")
    for command in (("predict", checkpoint, few, "--json"), ("predict", model, few, "--json"), export):
        refused = cli(*command, "--encoding", "gbk")
        assert refused.status == 2 and "--encoding" in refused.err
    with pytest.raises(UserError, match="encoding="):
        Detector.load(checkpoint, encoding="gbk")
    for command in (
        ("predict", model, few, "--json", "--names", moved),
        ("eval", checkpoint, few),
        (*export, "--data", few),
    ):
        assert cli(*command, "--encoding", "gbk").status == 0
