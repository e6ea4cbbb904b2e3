"""Holding a split's labels against its images: which frame was labelled, and which boxes can be used."""

import os

import numpy as np

from yolov3.data.formats.raw import AREA, BOX, CLASS, CROWD, DIFFICULT, OWNER, RawSplit
from yolov3.data.labels import offsets_of
from yolov3.data.problems import Problem
from yolov3.structures import Truth

UNKNOWN_SIDE = 1000  # stands in for the size of an image that cannot be read, so that its boxes are still counted
ROUNDING = 1.001  # pixels. Tools differ by one in where they start counting, so less than this goes unmentioned.


def labelled_frames(raw: RawSplit, facts: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[Problem]]:
    """Each image's size, and whether it was labelled upright. The size in the label file tells."""
    upright, stored = facts["upright"], facts["stored"]
    stated, readable = (raw.sizes > 0).all(axis=1), upright[:, 0] > 0
    fits_upright, fits_stored = ((raw.sizes == size).all(axis=1) for size in (upright, stored))
    orient = fits_upright | ~fits_stored | ~stated
    sizes = np.where(orient[:, None], upright, stored)
    sizes[~readable] = np.where(raw.sizes > 0, raw.sizes, UNKNOWN_SIDE)[~readable]

    problems = []
    for image in np.flatnonzero(stated & readable & ~fits_upright & ~fits_stored).tolist():
        (height, width), (real_height, real_width) = raw.sizes[image], sizes[image]
        detail = f"says {width}x{height}, but {os.fsdecode(raw.paths[image])} is {real_width}x{real_height}"
        problems.append(Problem("wrong_size", raw.origin(image), 0, detail))
    for image in np.flatnonzero(~stated & (upright != stored).any(axis=1) & (raw.origins != b"")).tolist():
        problems.append(Problem("exif_assumed", os.fsdecode(raw.paths[image]), 0, ""))
    return sizes, orient, problems


def repeated_images(raw: RawSplit) -> list[Problem]:
    first: dict[bytes, int] = {}
    problems = []
    for image, path in enumerate(raw.paths.tolist()):
        if path and (earlier := first.setdefault(path, image)) != image:
            if raw.origins[earlier] == raw.origins[image]:
                problems.append(Problem("repeated_image", raw.origin(image), 0, os.fsdecode(path)))
            else:
                detail = f"labels {os.fsdecode(path)}, and so does {raw.origin(earlier)}"
                problems.append(Problem("ambiguous", raw.origin(image), 0, detail))
    return problems


def usable_objects(
    raw: RawSplit, labels: np.ndarray, sizes: np.ndarray, in_fractions: bool
) -> tuple[Truth, np.ndarray, list[Problem]]:
    """The objects clipped to their images and sorted by image, with their offsets. Label -1 is left out."""
    owners = raw.objects[:, OWNER].astype(np.int64)
    limits = sizes[:, [1, 0, 1, 0]].astype(np.float32)[owners]
    with np.errstate(over="ignore"):  # an absurd value becomes infinite, and is then clipped
        stated = (raw.objects[:, BOX] * limits if in_fractions else raw.objects[:, BOX]).astype(np.float32)
    xyxy = np.minimum(np.maximum(stated, 0), limits)
    width, height = xyxy[:, 2] - xyxy[:, 0], xyxy[:, 3] - xyxy[:, 1]
    wanted, has_area = labels >= 0, (width > 0) & (height > 0)
    clipped = np.zeros(len(xyxy), bool)
    clipped[np.flatnonzero(np.abs(xyxy - stated) > ROUNDING) // 4] = True

    def report(kind: str, index: int) -> Problem:
        name, path = raw.class_names[int(raw.objects[index, CLASS])], os.fsdecode(raw.paths[owners[index]])
        corners = "({:g}, {:g}) to ({:g}, {:g})".format(*stated[index].tolist())
        image = "{} ({:g}x{:g})".format(path.rpartition("/")[2], *limits[index].tolist())
        return raw.problem(kind, index, f"{name!r} from {corners} in {image}")

    problems = [report("no_area", index) for index in np.flatnonzero(wanted & ~has_area).tolist()]
    problems += [report("clipped", index) for index in np.flatnonzero(wanted & has_area & clipped).tolist()]
    kept = np.flatnonzero(wanted & has_area)
    kept = kept[np.argsort(owners[kept], kind="stable")]
    problems += [report("repeated_box", index) for index in kept[_repeats(owners[kept], labels[kept], xyxy[kept])]]
    if len(kept) and not in_fractions and xyxy.max() <= ROUNDING:
        problems.append(raw.problem("fractions", kept[0], "every box of the split lies within the first pixel"))

    area, difficult, crowd = (raw.objects[:, column][kept] for column in (AREA, DIFFICULT, CROWD))
    area = np.where(area > 0, area, width[kept].astype(np.float64) * height[kept])
    truth = Truth(xyxy[kept], labels[kept], difficult != 0, crowd != 0, area)
    return truth, offsets_of(np.bincount(owners[kept], minlength=len(sizes))), problems


def _repeats(owners: np.ndarray, labels: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    """The positions of objects equal to an earlier one. Sorting one hash of each is far quicker than sorting rows."""
    key = np.zeros(len(owners), np.int64)
    for column in (owners, labels, *xyxy.view(np.int32).T):
        key = (key + column) * 0x2545F4914F6CDD1D
    ordered = np.sort(key)
    suspects = np.flatnonzero(np.isin(key, ordered[1:][ordered[1:] == ordered[:-1]]))
    return np.delete(suspects, np.unique(key[suspects], return_index=True)[1])
