from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO

from tests.inference.commands import BLUE, RED, files, write_video
from tests.inference.models import colour_model, save_scene
from yolov3.data.source import DataSource, open_training_split

pytestmark = pytest.mark.usefixtures("in_scratch")
NAMES = ['<红 & "x">', "green", "blue"]


def objects_in(root):
    labels = open_training_split(DataSource(root=root))
    truths = {
        labels.path(index).relative_to(Path(root).absolute()): labels.truth(index) for index in range(len(labels))
    }
    return {
        path.as_posix(): [(labels.class_names[label], *np.round(box)) for box, label in zip(*truth[:2], strict=True)]
        for path, truth in truths.items()
    }


@pytest.mark.parametrize("kind", ["coco", "voc", "yolo,images"])
def test_pre_labels_are_a_data_set_where_they_are_saved(cli, tmp_path, kind):
    model, red, blue = colour_model(tmp_path, names=NAMES), (NAMES[0], *RED["red"]), ("blue", *BLUE["blue"])
    for name, squares in {"a/x.png": RED, "b/x.png": BLUE, "b/empty.png": {}}.items():
        save_scene(Path("photos", name), squares)
    write_video("clip.avi", [BLUE, RED])
    expected = {"a/x.png": [red], "b/x.png": [blue], "b/empty.png": []}

    assert cli("predict", model, "photos", "--out", "apart", "--save", kind).status == 0
    assert objects_in("apart") == {f"images/{name}": boxes for name, boxes in expected.items()}
    assert cli("predict", model, "clip.avi", "--out", "frames", "--save", kind).status == 0
    assert objects_in("frames") == {"images/clip/000000.jpg": [blue], "images/clip/000001.jpg": [red]}
    assert cli("predict", model, "photos", "--out", "photos", "--save", kind).status == 0
    assert objects_in("photos") == expected and not any(name.startswith("images") for name in files("photos"))


def test_cocos_own_tools_read_the_pre_labels(cli, model):
    save_scene(Path("a.png"), RED)
    cli("predict", model, "a.png", "--out", "o", "--save", "coco")
    coco = COCO("o/annotations.json")
    (box,) = coco.loadAnns(coco.getAnnIds(imgIds=1, catIds=coco.getCatIds(["red"]), iscrowd=False))
    assert (box["bbox"], box["area"], coco.imgs[1]["file_name"]) == ([64, 0, 64, 64], 4096, "a.png")
