"""The files that describe a YOLO data set: data.yaml, Darknet's obj.data, and lists of class names."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from yolov3.data.formats import text
from yolov3.data.formats.class_lists import read_names
from yolov3.data.formats.text import BadLabel
from yolov3.data.formats.tree import Tree, absolute, base, is_image, is_under, parent, stem
from yolov3.data.split_names import name_in, role

MAX_PROJECT_BYTES = text.MIB
_KEY = re.compile(rb"""(^|[\r\n{,])\s*["']?(names|train|kpt_shape|task)["']?\s*[:=]""")


class Project(NamedTuple):
    file: str
    class_names: list[str]
    splits: dict[str, list[str]]  # paths as written
    home: str = ""  # data.yaml's `path`
    keypoints: bool = False  # rows go on after the box
    polygons: bool = False  # it says that longer rows are outlines
    from_roboflow: bool = False  # whose files name three splits, whichever there are


def project_files(tree: Tree) -> list[str]:
    """Those nearest the root. A trainer's own settings file, which names no split, is not one."""
    found = [path for kind in ("yaml", "data") for path in tree.all(kind) if _is_project(path)]
    return [path for path in found if path.count("/") == min(other.count("/") for other in found)]


def _is_project(path: str) -> bool:
    keys = {key for _, key in _KEY.findall(text.peek(path, 2**16))}
    return b"names" in keys or (bool(keys) and base(path).lower() in ("data.yaml", "dataset.yaml", "obj.data"))


def read_project(path: str) -> Project:
    settings = _darknet_settings(path) if path.lower().endswith(".data") else _yaml_settings(path)
    home = settings.get("path") if isinstance(settings.get("path"), str) else ""
    splits = {
        key: _texts(value, key) for key, value in settings.items() if role(key) and value not in ("", "null", "~")
    }
    task = settings.get("task")
    from_roboflow = "roboflow" in settings or settings.get("val") == "../valid/images"
    keypoints, polygons = "kpt_shape" in settings or task == "pose", task in ("segment", "obb")
    project = Project(path, [], splits, home or "", keypoints, polygons, from_roboflow)
    names = settings.get("names") or []
    if isinstance(names, str):
        if not (names_file := locate(names, project)):
            raise BadLabel(f"the class list {names!r} is not there; tried {places_tried(names, project)}")
        names = read_names(names_file)
    elif isinstance(names, dict):
        if set(names) != {str(index) for index in range(len(names))}:
            raise BadLabel(f"the ids under names must be 0 to {len(names) - 1}, with no gaps")
        names = [names[str(index)] for index in range(len(names))]
    count = settings.get("nc") or settings.get("classes")
    if names and isinstance(count, str) and count != str(len(names)):
        raise BadLabel(f"it states {count} classes but names {len(names)}")
    return project._replace(class_names=[text.class_name(name) for name in _texts(names, "names")])


def label_folder(image_folder: str) -> str:
    """The last images/ in the path becomes labels/."""
    return re.sub(r"^(.*)/(images|JPEGImages)(?=/|$)", r"\1/labels", image_folder, flags=re.IGNORECASE)


def is_list(path: str) -> bool:
    """Such as train.txt, holding paths of images."""
    if not role(stem(path)):
        return False
    return any(is_image(line.strip()) for line in text.peek(path).decode(errors="replace").splitlines())


def list_folders(path: str) -> set[str]:
    """The folders that a list's images are in."""
    try:
        written = {parent(line) for _, line in text.read_lines(path, text.MAX_LIST_BYTES)}
    except BadLabel:
        return set()  # reported when the split is read
    return {absolute(Path(parent(path), folder)) for folder in written}


def locate(written: str, project: Project) -> str:
    """Where a path is now, though it may have been written on another machine. Nothing if it is nowhere."""
    others = [other for entries in project.splits.values() for other in entries if other != written]
    taken = [next(filter(os.path.exists, _as_written(other, project)), "") for other in others]
    # With its start cut off, a path could lead to the folder that holds every split.
    shortened = [tail for tail in _shortened(written, project) if not any(is_under(path, tail) for path in taken)]
    return next(filter(os.path.exists, _as_written(written, project) + shortened), "")


def places_tried(written: str, project: Project) -> str:
    return ", ".join(dict.fromkeys(_as_written(written, project)))


def _as_written(written: str, project: Project) -> list[str]:
    """The project's own folder comes first: Roboflow writes "../train" for "train", and copies keep an old `path`.

    Trainers keep the file in their data/ folder, and count `path` from the folder above or from datasets/ beside that.
    """
    here, written, home = parent(project.file), written.replace("\\", "/"), project.home.replace("\\", "/")
    bases = [Path(here, home), Path(here), Path(here, "..", home), *([Path(here, "../../datasets", home)] * bool(home))]
    return [absolute(path) for path in (Path(here, *_parts(written)), *(folder / written for folder in bases))]


def _shortened(written: str, project: Project) -> list[str]:
    """The path's ends, below the project's folder. They keep the split's name, if it holds one."""
    parts = _parts(written.replace("\\", "/"))
    tails = ["/".join(parts[start:]) for start in range(1, len(parts))]
    return [f"{parent(project.file)}/{tail}" for tail in tails if name_in(tail) == name_in("/".join(parts[-2:]))]


def _parts(written: str) -> list[str]:
    return [part for part in written.split("/") if part not in ("", ".", "..")]


def _texts(value: Any, key: str) -> list[str]:
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in values):
        raise BadLabel(f"{key} must be text, or a list of texts")
    return values


def _darknet_settings(path: str) -> dict[str, Any]:
    pairs = (line.partition("=") for _, line in text.read_lines(path, MAX_PROJECT_BYTES) if line[0] not in "#;")
    return {key.strip(): re.sub(r"\s+[#;].*", "", value).strip().strip("\"'") for key, _, value in pairs}


def _yaml_settings(path: str) -> dict[str, Any]:
    data = text.read_bytes(path, MAX_PROJECT_BYTES)
    try:  # BaseLoader builds only text, lists and mappings, so a class called "no" or "007" keeps its name
        settings = yaml.load(data if text.ENCODING.get() == "utf-8" else text.decoded(data), yaml.BaseLoader)
    except yaml.reader.ReaderError as error:  # given bytes, it reads UTF-8 and UTF-16, as YAML's standard asks
        raise text.not_decodable(data, 1 + data.count(b"\n", 0, error.position)) from error
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        detail = getattr(error, "problem", error)
        raise text.unreadable(f"not valid YAML: {detail}", mark.line + 1 if mark else 0) from error
    except RecursionError as error:
        raise text.unreadable("over the limit on nesting") from error
    if not isinstance(settings, dict):
        raise text.unreadable("it must hold keys such as names, train and val")
    return settings
