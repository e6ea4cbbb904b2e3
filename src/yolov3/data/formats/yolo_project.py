"""The files that describe a YOLO data set: data.yaml, Darknet's obj.data, and lists of class names."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from yolov3.data.formats import text
from yolov3.data.formats.text import BadLabel
from yolov3.data.formats.tree import Tree, absolute, base, is_image, loosely, parent, stem
from yolov3.data.split_names import role
from yolov3.errors import UserError

MAX_PROJECT_BYTES = text.MIB
NAME_FILES = ("/classes.txt", "/labels.txt", "/predefined_classes.txt")
_KEY = re.compile(rb"""(^|[\r\n{,])\s*["']?(names|train)["']?\s*[:=]""")


class Project(NamedTuple):
    file: str
    class_names: list[str]
    splits: dict[str, list[str]]  # paths as written
    home: str = ""  # data.yaml's `path`
    keypoints: bool = False  # rows go on after the box


def project_files(tree: Tree) -> list[str]:
    """Those nearest the root. A trainer's own settings file, which names no split, is not one."""
    found = [path for kind in ("yaml", "data") for path in tree.all(kind) if _is_project(path)]
    return [path for path in found if path.count("/") == min(other.count("/") for other in found)]


def _is_project(path: str) -> bool:
    keys = {key for _, key in _KEY.findall(text.peek(path, 2**16))}
    return b"names" in keys or (b"train" in keys and base(path).lower() in ("data.yaml", "dataset.yaml", "obj.data"))


def read_project(path: str) -> Project:
    settings = _darknet_settings(path) if path.lower().endswith(".data") else _yaml_settings(path)
    home = settings.get("path") if isinstance(settings.get("path"), str) else ""
    splits = {
        key: _texts(value, key) for key, value in settings.items() if role(key) and value not in ("", "null", "~")
    }
    project = Project(path, [], splits, home or "", "kpt_shape" in settings)
    names = settings.get("names") or []
    if isinstance(names, str):
        if not (names_file := locate(names, project)):
            raise BadLabel(f"the class list {names!r} is not there")
        names = read_names(names_file)
    elif isinstance(names, dict):
        if set(names) != {str(index) for index in range(len(names))}:
            raise BadLabel(f"the ids under names must be 0 to {len(names) - 1}, with no gaps")
        names = [names[str(index)] for index in range(len(names))]
    count = settings.get("nc") or settings.get("classes")
    if names and isinstance(count, str) and count != str(len(names)):
        raise BadLabel(f"it states {count} classes but names {len(names)}")
    return project._replace(class_names=[text.class_name(name) for name in _texts(names, "names")])


def read_names(path: str) -> list[str]:
    try:
        return [text.class_name(line) for _, line in text.read_lines(path, text.MAX_LABEL_BYTES)]
    except BadLabel as error:
        raise text.unreadable(str(error.at(path))) from error


def settle_names(project: Project, tree: Tree, given: Sequence[str] | None) -> list[str]:
    """The name of each id. data.classes picks from the files' names if it can, and otherwise names the ids itself."""
    names = project.class_names
    if not names:
        files = tree.all("names") + [path for path in tree.all("txt") if path.endswith(NAME_FILES)]
        try:
            lists = {tuple(read_names(path)): path for path in files}
        except BadLabel as error:
            raise UserError(f"{error}.") from error
        if len(lists) > 1 and not given:
            raise UserError(f"{' and '.join(lists.values())} list different classes. Set data.classes (--classes).")
        names = list(*lists) if len(lists) == 1 else []
    if not given or set(map(loosely, given)) <= set(map(loosely, names)):
        return names
    if moved := [name for index, name in enumerate(given) if name in names and names.index(name) != index]:
        raise UserError(
            f"data.classes (--classes) would give {moved[0]!r} another id than the files do. Either list only "
            f"classes that they have, or give a name for each id in order. They have: {', '.join(names)}."
        )
    return list(given)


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
    here, written = parent(project.file), written.replace("\\", "/")
    parts = [part for part in written.split("/") if part not in ("", ".", "..")]
    tails = [Path(here, *parts[start:]) for start in range(len(parts))]
    as_written = [Path(here, project.home.replace("\\", "/"), written), Path(here, written)]
    # The project's own folder comes first: Roboflow writes "../train" for "train", and copies keep an old `path`.
    return next((absolute(path) for path in (*tails[:1], *as_written, *tails[1:]) if os.path.exists(path)), "")  # noqa: PTH110


def _texts(value: Any, key: str) -> list[str]:
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in values):
        raise BadLabel(f"{key} must be text, or a list of texts")
    return values


def _darknet_settings(path: str) -> dict[str, Any]:
    pairs = (line.partition("=") for _, line in text.read_lines(path, MAX_PROJECT_BYTES) if line[0] not in "#;")
    return {key.strip(): value.strip() for key, _, value in pairs}


def _yaml_settings(path: str) -> dict[str, Any]:
    try:  # BaseLoader builds only text, lists and mappings, so a class called "no" or "007" keeps its name
        settings = yaml.load(text.read_text(path, MAX_PROJECT_BYTES), yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        detail = getattr(error, "problem", error)
        raise text.unreadable(f"not valid YAML: {detail}", mark.line + 1 if mark else 0) from error
    except RecursionError as error:
        raise text.unreadable("over the limit on nesting") from error
    if not isinstance(settings, dict):
        raise text.unreadable("it must hold keys such as names, train and val")
    return settings
