"""CSV tables with a row for each box: TensorFlow's, Roboflow's, makesense's, Open Images' and the like."""

import csv
import io
from collections.abc import Iterator
from itertools import islice

from yolov3.data.formats import text
from yolov3.data.formats.raw import Collector
from yolov3.data.formats.reader import FilePerSplit
from yolov3.data.formats.table_columns import CORNERS, FROM_CENTRE, Columns, find_columns, plain
from yolov3.data.formats.text import BadLabel
from yolov3.data.formats.tree import stem
from yolov3.data.split_names import UNSPLIT, Split
from yolov3.errors import UserError

Row = dict[str, str]  # by the keys of `table_columns.NAMES`


class TableReader(FilePerSplit):
    format, kind, sorts_classes = "csv", "csv", True

    def survey(self) -> list[Split]:
        self.columns: dict[str, Columns] = {}
        splits = []
        for split in super().survey():
            file = split.sources[0]
            try:
                has_splits = "split" in self.columns[file].of
                names = {_split_of(row) for _, row in _rows(file, self.columns[file])} if has_splits else {split.name}
            except BadLabel as error:
                raise UserError(f"{error.at(file)}.") from error
            splits += [Split(name, (file,)) for name in sorted(names)]
        self.in_fractions = any(columns.is_open_images for columns in self.columns.values())
        return splits

    def holds_labels(self, path: str) -> bool:
        """The columns' names are ASCII, so they can be told before the text is decoded."""
        if columns := find_columns([line.decode("ascii", "replace") for line in text.peek(path, 2**14).splitlines()]):
            self.columns[path] = columns
        return columns is not None

    def read(self, split: Split, into: Collector) -> None:
        file, columns = split.sources[0], self.columns[split.sources[0]]
        owners: dict[str, int] = {}
        for line, row in _rows(file, columns):
            if "split" in row and _split_of(row) != split.name:
                continue
            try:
                if not (name := row["image"]):
                    raise BadLabel("the image's name is missing")
                if name not in owners:
                    image = self.image_named(name, split, line, into)
                    owners[name] = owner = into.add_image(image, file, stem(name.replace("\\", "/")))
                    height, width = (_pointed(row.get(f"image_{side}", ""), columns) for side in ("height", "width"))
                    into.sizes[owner] = text.side(height, "the height"), text.side(width, "the width")
                if row["class"] or any(row[field] for field in columns.box):  # otherwise it shows no object
                    box, label = _box(row, columns), into.class_index(text.class_name(row["class"]))
                    difficult, crowd = (text.flag(row.get(field), field) for field in ("difficult", "crowd"))
                    into.objects.extend((owners[name], line, label, *box, difficult, crowd, 0))
            except BadLabel as error:
                into.problems.append(error.at(file, line))


def _rows(file: str, columns: Columns) -> Iterator[tuple[int, Row]]:
    """With their lines. Empty rows, comments, and the header's repeats in tables that were joined are passed over."""
    lines = islice(io.StringIO(text.read_text(file, text.MAX_LIST_BYTES), newline=""), columns.skipped_lines, None)
    table = csv.reader(lines, delimiter=columns.delimiter, skipinitialspace=True)
    try:
        for cells in table:
            cells, line = [cell.strip() for cell in cells], columns.skipped_lines + table.line_num
            if any(cells[len(columns.header) or 6 :]):
                raise BadLabel(f"more cells than columns; is there a {columns.delimiter!r} in a value?", line=line)
            is_comment = cells and cells[0].startswith("#") and not any(cells[1:])
            if any(cells) and not is_comment and not _is_header(cells, columns):
                yield line, {field: cells[at] if at < len(cells) else "" for field, at in columns.of.items()}
    except csv.Error as error:
        raise text.unreadable(f"not valid CSV: {error}", columns.skipped_lines + table.line_num) from error


def _is_header(cells: list[str], columns: Columns) -> bool:
    return plain(cells[:1]) == columns.header[:1] and plain(cells) == columns.header


def _split_of(row: Row) -> str:
    return row["split"].lower() or UNSPLIT


def _pointed(cell: str, columns: Columns) -> str:
    """Spreadsheets separate cells with semicolons where the comma is the decimal mark."""
    return cell.replace(",", ".") if columns.delimiter == ";" else cell


def _box(row: Row, columns: Columns) -> list[float]:
    names = [columns.header[columns.of[field]] if columns.header else field for field in columns.box]
    values = text.numbers([_pointed(row[field], columns) for field in columns.box], names)
    if columns.box == CORNERS:
        return values
    x, y, width, height = values
    if columns.box == FROM_CENTRE:
        x, y = x - width / 2, y - height / 2
    return [x, y, x + width, y + height]
