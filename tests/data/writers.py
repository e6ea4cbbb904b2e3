"""Writing small data sets the way labelling tools do, and reading them back as plain lists."""

import json
import zlib
from xml.sax.saxutils import escape

import numpy as np
import pytest
from PIL import Image

from yolov3.data.source import DataSource, open_split
from yolov3.errors import UserError

WIDTH, HEIGHT = 80, 40
NAMES = ["cat", "dog"]
CAT, DOG = ("cat", 8, 4, 40, 20), ("dog", 20, 10, 60, 30)  # name and xyxy
SCENES = {"a": [CAT, DOG], "b": [DOG]}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = content if isinstance(content, str | bytes) else json.dumps(content, indent=1, ensure_ascii=False)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def picture(path, size=(WIDTH, HEIGHT), **options):
    """Noise that differs from path to path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(zlib.crc32("/".join(path.parts[-3:]).encode()))
    Image.fromarray(rng.integers(0, 256, (size[1], size[0], 3), np.uint8)).save(path, **options)
    return path


def xml(objects, filename="a.jpg", size=(WIDTH, HEIGHT)):
    """The first object is on line 3."""
    rows = "".join(
        f"<object><name>{escape(name)}</name><difficult>0</difficult><bndbox><xmin>{left + 1}</xmin>"
        f"<ymin>{top + 1}</ymin><xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox></object>\n"
        for name, left, top, right, bottom in objects
    )
    stated = "<size><width>{}</width><height>{}</height></size>".format(*size) if size else ""
    return f"<annotation>\n<filename>{escape(filename)}</filename>{stated}\n{rows}</annotation>\n"


def rows(objects, names=NAMES, size=(WIDTH, HEIGHT)):
    width, height = size
    return "".join(
        f"{names.index(name)} {(left + right) / 2 / width:.6f} {(top + bottom) / 2 / height:.6f} "
        f"{(right - left) / width:.6f} {(bottom - top) / height:.6f}\n"
        for name, left, top, right, bottom in objects
    )


def document(scenes=SCENES, names=NAMES, size=(WIDTH, HEIGHT), file_name="{}.jpg", first_id=1):
    return {
        "images": [
            {"id": number, "file_name": file_name.format(stem), "width": size[0], "height": size[1]}
            for number, stem in enumerate(scenes, first_id)
        ],
        "annotations": [
            {"image_id": number, "category_id": names.index(name) + first_id, "bbox": [x, y, right - x, bottom - y]}
            for number, objects in enumerate(scenes.values(), first_id)
            for name, x, y, right, bottom in objects
        ],
        "categories": [{"id": number, "name": name} for number, name in enumerate(names, first_id)],
    }


def dataset(folder, data_format, scenes=SCENES, names=NAMES, size=(WIDTH, HEIGHT), images=None):
    """Labels in `folder`, and images there too or in `images`."""
    for stem, objects in scenes.items():
        picture((images or folder) / f"{stem}.jpg", size)
        if data_format == "voc":
            write(folder / f"{stem}.xml", xml(objects, f"{stem}.jpg", size))
        elif data_format == "yolo":
            write(folder / f"{stem}.txt", rows(objects, names, size))
    if data_format == "coco":
        write(folder / "labels.json", document(scenes, names, size))
    elif data_format == "yolo":
        write(folder / "classes.txt", "\n".join(names))
    return folder


def edit(path, old, new):
    content = path.read_bytes().decode()
    assert old in content
    write(path, content.replace(old, new))


def source(root, **settings):
    return DataSource(root=str(root), **settings)


def contents(labels):
    """As SCENES is written."""
    found = {}
    for index in range(len(labels)):
        truth = labels.truth(index)
        boxes = zip(truth.labels, truth.xyxy.astype(float).round(2).tolist(), strict=True)
        found[labels.path(index).stem] = [(labels.class_names[label], *xyxy) for label, xyxy in boxes]
    assert len(found) == len(labels)
    return found


def read(root, split=None, **settings):
    return contents(open_split(source(root, **settings), split))


def refusal(root, split=None, **settings):
    with pytest.raises(UserError) as error:
        open_split(source(root, **settings), split)
    return str(error.value)
