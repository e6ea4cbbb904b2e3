import csv
import json
import re
import sys
from pathlib import Path

import pytest

from tests.support import ROOT
from yolov3.data.shapes import write_shapes


@pytest.fixture(scope="session")
def blocks():
    """The language and the text of each code block of docs/architecture.md."""
    return re.findall(r"^```(\w+)\n(.*?)^```$", (ROOT / "docs/architecture.md").read_text(), re.M | re.S)


@pytest.fixture(scope="session")
def new_project(blocks, tmp_path_factory):
    """Makes a folder outside the checkout with the page's files, and scenes labelled both as COCO and in its CSV."""
    header = dict(blocks)["csv"].splitlines()[0].split(",")

    def make():
        folder = tmp_path_factory.mktemp("project")
        for language, text in blocks:
            if language in ("python", "yaml"):
                path = folder / text.splitlines()[0].removeprefix("# ")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
        write_shapes(folder / "table", {"train": 8, "val": 4})
        for split in ("train", "val"):
            coco = json.loads((folder / f"table/annotations/instances_{split}.json").read_text())
            with (folder / f"table/{split}.csv").open("w", newline="") as file:
                csv.writer(file).writerows([header, *(_row(coco, annotation) for annotation in coco["annotations"])])
        return folder

    return make


def _row(coco, annotation):
    x, y, width, height = annotation["bbox"]
    image, category = coco["images"][annotation["image_id"] - 1], coco["categories"][annotation["category_id"] - 1]
    return image["file_name"], category["name"], x, y, x + width, y + height


@pytest.fixture
def project(new_project, monkeypatch):
    """Such a folder as the current one. Its modules are not on the path, and are forgotten afterwards."""
    folder = new_project()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if Path(entry).is_absolute()])
    yield folder
    for module in folder.glob("*.py"):
        sys.modules.pop(module.stem, None)
