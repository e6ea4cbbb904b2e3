"""Telling a data set's format from its files, and reading its splits through the cache."""

import inspect
import shlex
import time
from collections.abc import Sequence
from pathlib import Path

from yolov3.components import locate
from yolov3.console import say
from yolov3.data.formats.backgrounds import BackgroundReader
from yolov3.data.formats.coco import CocoReader
from yolov3.data.formats.finder import Finder
from yolov3.data.formats.foreign import describe_foreign
from yolov3.data.formats.labelme import LabelMeReader
from yolov3.data.formats.lines import LinesReader
from yolov3.data.formats.raw import Collector, RawSplit
from yolov3.data.formats.reader import Reader
from yolov3.data.formats.table import TableReader
from yolov3.data.formats.table_columns import NEEDS
from yolov3.data.formats.text import BadLabel, decoding, peek
from yolov3.data.formats.tree import Tree, absolute, base, kind_of, loosely, parent, stem
from yolov3.data.formats.voc import VocReader
from yolov3.data.formats.yolo import YoloReader
from yolov3.data.index import cache
from yolov3.data.problems import Problem
from yolov3.data.split_names import Split
from yolov3.errors import UserError, did_you_mean
from yolov3.images import not_read

# Of the second kind, files often lie beside the labels that they were converted from or to.
FIRST_CHOICE: tuple[type[Reader], ...] = (VocReader, CocoReader, YoloReader)
SECOND_CHOICE: tuple[type[Reader], ...] = (LabelMeReader, TableReader, LinesReader)
READERS = {reader.format: reader for reader in (*FIRST_CHOICE, *SECOND_CHOICE)}
BUILT_IN_FORMATS = ("auto", *READERS)
MANY_IMAGES = 10_000  # enough to keep the user waiting
ROOT_KINDS = ("json", "yaml", "data", "csv", "txt")
DOWNLOADS = {"VOCdevkit": "voc", "coco": "coco"}  # by the folder that `yolov3 download` makes


class NoLabels(UserError):
    """A folder holds images, and no labelled object."""


def find_layouts(
    roots: Sequence[Path], data_format: str, images: str | None, classes: Sequence[str] | None, encoding: str
) -> list[Reader]:
    """A reader for each root. Of joined data sets, `images` and `classes` fill in for those that lack them."""
    with decoding(encoding):
        if len(roots) == 1:
            return [find_layout(roots[0], data_format, images, classes)]
        readers = []
        for root in roots:
            reader = find_layout(root, data_format, None, None)
            lacks_names = any(problem.kind == "no_class_names" for problem in reader.problems)
            wanted = None if reader.images.paths else images, classes if lacks_names else None
            readers.append(find_layout(root, data_format, *wanted) if any(wanted) else reader)
        return readers


def find_backgrounds(folder: Path) -> BackgroundReader:
    if not folder.is_dir():
        raise UserError(f"data.backgrounds (--backgrounds) is {folder}, which is not a folder.")
    tree = Tree(absolute(folder))
    if not (reader := BackgroundReader(tree, Finder(tree.all("image"), tree), "", None)).splits:
        raise UserError(f"data.backgrounds (--backgrounds) is {folder}, which holds no images.")
    reader.problems += _left_out(reader)
    return reader


def find_layout(root: Path, data_format: str, images: str | None, classes: Sequence[str] | None) -> Reader:
    """`root` is a folder, or a file that describes or holds the labels. A user's own reader may take any file."""
    choices = _readers_for(data_format)
    chosen_file = absolute(root) if root.is_file() else ""
    if not chosen_file and not root.is_dir():
        raise UserError(f"There is no data set at {root}.{_download_hint(root) or ' Check data.root.'}")
    if chosen_file and data_format in BUILT_IN_FORMATS and kind_of(chosen_file) not in ROOT_KINDS:
        kinds = "a data.yaml, an obj.data, or a JSON, CSV or text file of labels"
        raise UserError(f"{root} is not a folder, {kinds}. Name its folder, and unpack archives first.")
    tree = Tree(parent(chosen_file) if chosen_file else absolute(root))
    finder = Finder(_image_paths(tree, images), tree)
    for reader_classes in choices:
        if reader := _only_reader(reader_classes, tree, finder, chosen_file, classes):
            reader.problems += _left_out(reader)
            return reader
    if foreign := describe_foreign(tree, chosen_file):
        raise UserError(foreign)
    wanted = (
        "VOC XML, COCO JSON, YOLO text, LabelMe JSON, CSV or annotation-line" if data_format == "auto" else data_format
    )
    message = f"{root} holds {len(finder.paths):,} images and no {wanted} labels.{_download_hint(root)}"
    if empty := [path for path in tree.all("json") + tree.all("csv") if not peek(path).strip()]:
        raise UserError(f"{message} {empty[0]} is empty.")
    if tables := [path for path in tree.all("csv") if chosen_file in ("", path) and data_format in ("auto", "csv")]:
        raise UserError(f"{message} If {tables[0]} holds them, it needs {NEEDS}.")
    raise (NoLabels if finder.paths and data_format == "auto" and not chosen_file else UserError)(message)


def _only_reader(
    reader_classes: Sequence[type[Reader]], tree: Tree, finder: Finder, chosen_file: str, classes: Sequence[str] | None
) -> Reader | None:
    found, refusals = [], []
    for reader_class in reader_classes:
        try:
            found.append(reader_class(tree, finder, chosen_file, classes))
        except UserError as error:  # the format is there, but its description is faulty
            refusals.append((reader_class.format, error))
    found = [reader for reader in found if reader.splits]
    if len(found) + len(refusals) > 1:
        places = [f"{reader.format} ({reader.splits[0].sources[0]})" for reader in found] + [n for n, _ in refusals]
        raise UserError(
            f"{tree.root} holds labels as {' and as '.join(places)}. Choose with data.format (--data-format)."
        )
    if refusals:
        raise refusals[0][1]
    return found[0] if found else None


def _left_out(reader: Reader) -> list[Problem]:
    """An image in a format that is not read goes unmentioned once it has been converted."""
    unread = [path for path in reader.tree.all("unread image") if loosely(stem(path)) not in reader.images.by_stem]
    problems = [Problem("unread_image", path, 0, not_read(path)) for path in unread]
    return problems + [Problem("predictions", folder, 0, "") for folder in reader.tree.predictions]


def _readers_for(data_format: str) -> list[tuple[type[Reader], ...]]:
    if data_format in BUILT_IN_FORMATS:
        return [FIRST_CHOICE, SECOND_CHOICE] if data_format == "auto" else [(READERS[data_format],)]
    setting = "data.format (--data-format)"
    if "." not in data_format:
        raise UserError(
            f"{setting} is {', '.join(BUILT_IN_FORMATS)} or your own reader as module.Class, not {data_format!r}."
            f"{did_you_mean(data_format.lower(), BUILT_IN_FORMATS)}"
        )
    reader_class = locate(data_format, setting)
    is_reader = inspect.isclass(reader_class) and issubclass(reader_class, Reader)
    if not is_reader or not hasattr(reader_class, "format") or inspect.isabstract(reader_class):
        raise UserError(
            f"{setting} {data_format} must be a subclass of {Reader.__module__}.Reader "
            "that has `format`, `survey` and `read`."
        )
    return [(reader_class,)]


def _image_paths(tree: Tree, images: str | None) -> list[str]:
    if images is not None:
        for folder in (Path(images).expanduser(), Path(tree.root, images)):
            if folder.is_dir():
                return Tree(absolute(folder)).all("image")
        raise UserError(f"data.images (--images) is {images}, which is not a folder, here or in {tree.root}.")
    if not tree.files["image"] and base(tree.root).lower() in ("annotations", "labels"):
        return Tree(parent(tree.root)).all("image")
    return tree.all("image")


def _download_hint(root: Path) -> str:
    if root.name not in DOWNLOADS:
        return ""
    option = "" if root.parent == Path("data") else f" --root {shlex.quote(str(root.parent))}"
    return f" Point data.root at your copy, or fetch it with: yolov3 download {DOWNLOADS[root.name]}{option}"


def read_splits(reader: Reader, splits: Sequence[Split]) -> list[RawSplit]:
    """A remembered reading holds only while the label files, the images' names and this code are unchanged."""
    code = sorted(map(str, Path(__file__).parents[1].rglob("*.py")))
    code += [inspect.getfile(kind) for kind in type(reader).__mro__ if issubclass(kind, Reader)]  # a user's too
    files = [*reader.label_files, *(source for split in reader.splits for source in split.sources), *code]
    files += reader.tree.all("yaml") + reader.tree.all("data")
    version = cache.fingerprint(
        [*files, *reader.images.paths, *reader.class_names, reader.encoding], cache.stamps(files)
    )
    return [_read_split(reader, split, version) for split in splits]


def _read_split(reader: Reader, split: Split, version: str) -> RawSplit:
    entry = cache.entry("labels", type(reader).__qualname__, split.name, *split.sources)
    if arrays := cache.recall(entry, version):
        return RawSplit.from_arrays(arrays)
    if len(reader.images.paths) > MANY_IMAGES:
        say(f"Indexing the labels of {split.name}. This is remembered.")
    time.sleep(cache.CLOCK_TICK)
    collector = Collector(reader.tree.all("unread image"))
    try:
        with decoding(reader.encoding):
            reader.read(split, collector)
    except BadLabel as error:  # a user's reader may leave a whole file's fault to us
        collector.problems.append(error.at(split.sources[0]))
    raw = collector.finish()
    if not any(problem.blocking for problem in raw.problems):  # the fault may pass, as a network drive's does
        cache.remember(entry, version, raw.to_arrays())
    return raw
