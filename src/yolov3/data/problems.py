"""What can be wrong with a data set, and how it is told: by file and line, with the cause and the fix."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from yolov3.images import HOW_TO_CONVERT


class Kind(NamedTuple):
    blocking: bool
    title: str
    fix: str


def _error(title: str, fix: str) -> Kind:
    return Kind(True, title, fix)


def _warning(title: str, fix: str) -> Kind:
    return Kind(False, title, fix)


KINDS = {
    "unreadable_labels": _error("Label files that cannot be read", "Repair each file, or export it again."),
    "malformed": _error("Labels that cannot be understood", "Correct each entry, or remove it."),
    "decimal_comma": _error("Decimal commas", "Write numbers with a point: 0.5, not 0,5."),
    "pixel_values": _error(
        "Pixel values in a YOLO file", "Divide x and width by the image's width, and y and height by its height."
    ),
    "sixth_column": _error(
        "A sixth column in a YOLO file, which may be a confidence, a track's id or an angle",
        "Keep the first five columns of the rows that you trust, as `cut -d' ' -f1-5` does.",
    ),
    "keypoints": _error(
        "Rows that look like a box followed by keypoints, and not like a polygon",
        "Add kpt_shape to data.yaml, such as 'kpt_shape: [5, 2]'. If they are polygons after all, add 'task: segment'.",
    ),
    "missing_path": _error(
        "Splits whose path leads nowhere",
        "Correct the path. To validate on a part of the training images instead, set data.val=holdout.",
    ),
    "unread_format": _error("Labelled images in a format that is not read", HOW_TO_CONVERT),
    "fractions": _error("Fractions where pixels belong", "Multiply the coordinates by the image's width and height."),
    "unknown_class": _error(
        "Class ids that the class list lacks", "Correct the id, or complete the list. YOLO ids count from 0."
    ),
    "class_spelling": _error(
        "One class spelled in two ways",
        "Correct the labels, or list the classes in data.classes (--classes): one spelling merges them, both keep "
        "them apart.",
    ),
    "missing_image": _error(
        "Missing images",
        "Restore each image or remove its labels. If the images are elsewhere, set data.images (--images).",
    ),
    "ambiguous": _error(
        "Files that can be paired in two ways",
        "Remove or rename one of them, or name the image folder with data.images (--images).",
    ),
    "unreadable_image": _error("Images that cannot be read", "Replace each image, or remove it and its labels."),
    "wrong_size": _error(
        "Images whose size is not the one in their labels",
        "If the image was resized after labelling, restore it. If the boxes are right, correct or remove the size.",
    ),
    "no_boxes": _error(
        "Splits with no boxes", "Check that the labels are named as their images are, or choose another split."
    ),
    "many_unlabelled": _error(
        "Many images with no label file",
        "Say what they are: data.unlabelled=skip (--unlabelled skip) if they are not labelled yet, or "
        "data.unlabelled=background if they show no object.",
    ),
    "no_test_boxes": _warning("Test splits that lack labels", "Nothing to do, unless you mean to score on them."),
    "unread_image": _warning("Images in a format that is not read, left out", HOW_TO_CONVERT),
    "predictions": _warning(
        "Folders that `yolov3 predict` wrote, left out", "To train on one, join it: data.root=[DATA,FOLDER]."
    ),
    "similar_classes": _warning(
        "Classes with nearly one name, kept apart", "Correct the labels if they are one class."
    ),
    "cut_image": _warning("JPEG files that lack their last bytes, used as far as they go", "Copy them again."),
    "skipped_images": _warning("Images with no label file, left out by data.unlabelled=skip", "Nothing to do."),
    "joined_twice": _warning(
        "Images that an earlier data set has too, taken from that one", "List the better labels first in data.root."
    ),
    "no_area": _warning("Boxes without area inside the image, dropped", "Redraw or remove them."),
    "clipped": _warning("Boxes reaching outside the image, clipped", "Nothing to do, unless they reach far."),
    "repeated_box": _warning("Boxes given twice, kept", "Remove the copies: only one of a pair can be found."),
    "repeated_image": _warning("Images listed twice in one split, kept", "Remove the second entry."),
    "other_class": _warning("Classes not in data.classes, left out", "List them to keep their boxes."),
    "no_label_file": _warning(
        "Images with no label file, taken to show no object", "Label or remove those that do show one."
    ),
    "no_class_names": _warning(
        "No class names, so classes are numbered", "Add a classes.txt, or set data.classes (--classes)."
    ),
    "missing_split": _warning("Splits that are named but not there, left out", "Correct the path or remove the entry."),
    "other_file": _warning("Text files with no image and no label rows, ignored", "Nothing to do."),
    "unused_image": _warning("Images in no split, left out", "Nothing to do, unless they were meant to be used."),
    "exif_assumed": _warning(
        "Images with an EXIF rotation and no size in their labels, taken to be labelled upright",
        "Look at the samples that `yolov3 check` draws.",
    ),
    "shared_image": _warning(
        "Identical images in two splits, which flatters the scores", "Remove each from one of the splits."
    ),
}


class Problem(NamedTuple):
    kind: str  # a key of KINDS
    file: str
    line: int  # from 1; 0 where the whole file is meant
    detail: str

    @property
    def blocking(self) -> bool:
        return KINDS[self.kind].blocking

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        text = f"{place}: {self.detail}" if self.detail else place
        # Labels are other people's text: control characters in them must not reach the terminal.
        return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def describe(problems: Iterable[Problem], examples: int, more: str = "`yolov3 check --all` lists them") -> str:
    """One paragraph per kind, errors first, with up to `examples` places each."""
    by_kind = defaultdict(list)
    for problem in problems:
        by_kind[problem.kind].append(problem)
    lines = []
    for name, kind in KINDS.items():
        if found := by_kind[name]:
            lines.append(f"{kind.title} ({len(found):,}):")
            lines += [f"  {problem}" for problem in found[:examples]]
            if len(found) > examples:
                lines.append(f"  ... and {len(found) - examples:,} more; {more}.")
            lines.append(f"  Fix: {kind.fix}")
    return "\n".join(lines)
