"""No command replaces a file that is not its own, and our results are not read back."""

import shutil
from pathlib import Path

import pytest

from tests.inference.commands import BLUE, RED, contents, files
from tests.inference.datasets import colour_data
from tests.inference.models import colour_model, save_scene
from yolov3.data.source import DataSource, open_training_split
from yolov3.runs import RunFolder
from yolov3.storage.outputs import LEDGER

pytestmark = pytest.mark.usefixtures("in_scratch")
EVERYTHING = "media,json,yolo,voc,coco,crops,counts,heatmaps"


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.fixture
def other_model(tmp_path):
    (tmp_path / "other").mkdir()
    return colour_model(tmp_path / "other")


@pytest.mark.parametrize(
    "theirs",
    [
        *("z.png", "labels/z.txt", "classes.txt", "detections.json", "counts.csv", "heatmaps/z.png"),
        *("Annotations/z.xml", "annotations.json", "images/z.png"),
    ],
)
def test_a_users_file_in_the_way_stops_predict_before_it_writes_anything(cli, model, theirs):
    for name in "az":
        save_scene(Path(f"in/{name}.png"), RED)
    write(f"o/{theirs}", "mine")
    result = cli("predict", model, "in", "--out", "o", "--save", EVERYTHING)
    assert result.status == 2 and f"o/{theirs}" in result.err
    assert contents("o") == {theirs: b"mine"}


def test_the_same_command_works_again_even_after_a_move_and_keeps_corrections(cli, tmp_path, monkeypatch):
    save_scene(Path("project/in/a.png"), RED)
    monkeypatch.chdir("project")
    command = ("predict", colour_model(Path()), "in", "--out", "o", "--save", EVERYTHING)
    assert cli(*command).status == 0
    corrected = {"labels/a.txt": b"", "Annotations/a.xml": b"<annotation/>", "annotations.json": b"{}"}
    for name, text in corrected.items():
        Path("o", name).write_bytes(text)
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "moved"))
    save_scene(Path("in/b.png"), BLUE)
    result = cli(*command, "--conf", 0.5)
    assert result.status == 0 and "edited: o/Annotations/a.xml, o/annotations.json, o/labels/a.txt" in result.err
    assert corrected.items() < contents("o").items() and "labels/b.txt" in files("o")
    assert "blue" in Path("o/detections.json").read_text()


@pytest.mark.parametrize("kind", ["media", "json", "yolo", "crops"])
def test_results_of_another_source_or_model_are_kept(cli, model, other_model, kind):
    save_scene(Path("a/x.png"), RED)
    save_scene(Path("b/x.png"), RED | BLUE)
    cli("predict", model, "a", "--out", "o", "--save", kind)
    before = contents("o")
    for second in ((model, "b"), (other_model, "a")):
        result = cli("predict", *second, "--out", "o", "--save", kind)
        assert result.status == 2 and "another model or source" in result.err
    assert contents("o") == before


def test_a_damaged_ledger_gives_up_no_file(cli, model):
    save_scene(Path("a.png"), RED)
    cli("predict", model, "a.png", "--out", "o")
    Path("o", LEDGER).write_bytes(b'\xff\n["a.png"]\n7\n["a.png", "cut')
    assert cli("predict", model, "a.png", "--out", "o").status == 2


@pytest.mark.parametrize("kinds", ["media,yolo", "voc,crops,heatmaps", "coco,json,counts"])
def test_results_inside_a_data_set_are_read_neither_as_data_nor_as_sources(cli, model, kinds):
    for name in "ab":
        save_scene(Path(f"set/images/{name}.png"), RED)
        write(f"set/labels/{name}.txt", "0 0.5 0.5 0.25 0.5\n")
    write("set/classes.txt", "mine\n")
    run = RunFolder(Path("set/outputs/run"))
    run.write_config({})
    for picture in (run.augmented, run.detections, run.path / "wandb/media/a.png"):
        save_scene(picture, RED)
    for out in ("set/first", "set/second"):
        result = cli("predict", model, "set", "--out", out, "--save", kinds)
        assert (result.status, len(result.out.splitlines())) == (0, 2)
    cli("check", "set", "--out", "set/pictures")
    labels = open_training_split(DataSource(root="set"))
    assert (len(labels), labels.class_names, labels.objects.xyxy.tolist()) == (2, ("mine",), [[96, 32, 160, 96]] * 2)


@pytest.mark.parametrize("option", ["--coco-results", "--report"])
def test_eval_replaces_no_part_of_the_data_set_or_the_model(cli, model, option):
    colour_data(Path("data"))
    Path("link").symlink_to("data/annotations")
    before = contents(".")
    for name in ("link/instances_val.json", "data/annotations/instances_train.json", "data/val/val0.png", model):
        result = cli("eval", model, "data", option, name)
        assert result.status == 2 and "input" in result.err and "Scoring" not in result.err
    assert cli("eval", model, "data", option, "colours.names").status == 2
    assert contents(".") == before
    write("notes.txt", "the user names this one")
    for name in ("data/result.out", "data/result.out", "notes.txt"):
        assert cli("eval", model, "data", option, name).status == 0
    assert Path("notes.txt").stat().st_size > 100


def test_voc_results_of_another_model_are_kept(cli, model, other_model):
    colour_data(Path("data"))
    statuses = [cli("eval", one, "data", "--voc-results", "voc").status for one in (model, model, other_model)]
    assert statuses == [0, 0, 2]


def test_an_export_keeps_its_namesake_from_another_run_unless_it_is_named(cli, model, other_model):
    def export(source, out):
        return cli("export", source, "--format", "darknet", "--out", out).status

    assert [export(one, "o") for one in (model, model, other_model)] == [0, 0, 2]
    assert [export(one, "named/a.weights") for one in (model, other_model)] == [0, 0]
    write("mine/a.cfg", "my network")
    assert export(model, "mine/a.weights") == 2 and contents("mine") == {"a.cfg": b"my network"}


def test_check_keeps_a_users_picture(cli):
    colour_data(Path("data"))
    write("o/samples.jpg", "mine")
    for _ in range(2):
        result = cli("check", "data", "--out", "o")
        assert "o/samples.jpg exists" in result.err and "o/box_sizes.png" in result.out
    assert Path("o/samples.jpg").read_text() == "mine"
