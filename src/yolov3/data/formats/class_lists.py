"""Class names for formats whose labels hold only ids."""

from collections.abc import Sequence

from yolov3.data.formats import text
from yolov3.data.formats.raw import Collector
from yolov3.data.formats.text import BadLabel
from yolov3.data.formats.tree import Tree, loosely
from yolov3.errors import UserError

MAX_CLASSES = 100_000
NAME_FILES = ("/classes.txt", "/labels.txt", "/predefined_classes.txt")


def read_names(path: str) -> list[str]:
    """One a line. Some tools give a blank line an id and others do not, so one before the last name is refused."""
    try:
        lines = text.read_lines(path, text.MAX_LABEL_BYTES)
        if blank := next((expected for expected, (line, _) in enumerate(lines, 1) if line != expected), 0):
            detail = "a blank line, which some tools give an id and others do not; remove it, or put a name on it"
            raise BadLabel(detail, line=blank)
        return [text.class_name(name) for _, name in lines]
    except BadLabel as error:
        raise text.unreadable(str(error.at(path))) from error


def settle_names(
    stated: list[str], tree: Tree, given: Sequence[str] | None, endings: tuple[str, ...] = NAME_FILES
) -> list[str]:
    """The name of each id: those `stated`, or else those of the tree's class list.

    data.classes picks from these names if it can, and otherwise names the ids itself.
    """
    names = stated
    if not names:
        files = tree.all("names") + [path for path in tree.all("txt") if path.lower().endswith(endings)]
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


class ClassIds:
    """From an id in the files to the collector's class. With no list of names, the ids are the names."""

    def __init__(self, names: Sequence[str], into: Collector) -> None:
        self.count, self.into = len(names) or MAX_CLASSES, into
        self.indices = [into.class_index(name) for name in names]

    def index(self, class_id: float) -> int:
        if not class_id.is_integer():
            raise BadLabel(f"the class id {class_id:g} is not a whole number")
        if not 0 <= class_id < self.count:
            raise BadLabel(f"class id {class_id:g}, but the ids are 0 to {self.count - 1}", "unknown_class")
        while class_id >= len(self.indices):
            self.indices.append(self.into.class_index(str(len(self.indices))))
        return self.indices[int(class_id)]
