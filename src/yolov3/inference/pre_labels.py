"""The outputs of `predict` that are labels: to correct in a labelling tool, and to train on."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

import numpy as np

from yolov3.draw import encoded
from yolov3.errors import UserError
from yolov3.inference.detections import Detections
from yolov3.inference.sources import Frame
from yolov3.inference.writers import Files, Writer
from yolov3.storage.outputs import Output

IMAGES = "images"


class PreLabels(Writer):
    """What the formats share. Each has a file a frame, unless it says otherwise."""

    subfolder, suffix = "", ""

    def output(self, frame: Frame) -> Output:
        """Labels with another list of classes have another purpose, since a corrected neighbour may be kept."""
        output = self.folder.of_frame(frame, self.suffix, self.subfolder)
        return output._replace(made_from=(*output.made_from, *self.class_names), is_data=True)

    def planned(self) -> Iterable[Output]:
        return map(self.output, self.first_frames())

    def copy_of(self, frame: Frame) -> Output | None:
        """Where `Images` puts this frame, or None for an image that lies in the folder already."""
        suffix = ".jpg"
        if frame.number is None and isinstance(frame.source, Path):
            if frame.source.parent.resolve().is_relative_to(self._real_folder):
                return None
            suffix = frame.source.suffix
        output = self.folder.of_frame(frame, suffix, IMAGES)
        return output._replace(made_from=output.made_from[1:], is_data=True)  # the same whatever the model

    def image_name(self, frame: Frame) -> PurePosixPath:
        """The image's path below the folder that holds all of them."""
        copy = self.copy_of(frame)
        name = copy.path.relative_to(self.folder.folder / IMAGES) if copy else self.folder.names[frame.source]
        return PurePosixPath(name.as_posix())

    @cached_property
    def _real_folder(self) -> Path:
        return self.folder.folder.resolve()


class Images(PreLabels):
    """The images themselves and a video's frames, with nothing drawn, which make the folder a whole data set."""

    def planned(self) -> Iterable[Output]:
        return filter(None, map(self.copy_of, self.first_frames()))

    def render(self, frame: Frame, found: Detections) -> Files:
        if not (copy := self.copy_of(frame)):
            return []
        if frame.number is not None or not isinstance(frame.source, Path):
            return [(copy, encoded(copy.path, found.image))]
        try:
            return [(copy, frame.source.read_bytes())]
        except OSError as error:
            raise UserError(f"{frame.source}: cannot be copied ({error.strerror}).") from error


class Yolo(PreLabels):
    """Lines of label, centre and size relative to the image, and the class names in classes.txt."""

    subfolder, suffix = "labels", ".txt"

    def planned(self) -> Iterable[Output]:
        return [*super().planned(), *(output for output, _ in self._names_file())]

    def start(self, open_files: ExitStack) -> None:
        for output, contents in self._names_file():
            self.folder.write(output, contents)

    def render(self, frame: Frame, found: Detections) -> Files:
        relative = found.xyxy / (found.image.shape[1::-1] * 2)
        rows = np.column_stack(
            [found.labels, (relative[:, :2] + relative[:, 2:]) / 2, relative[:, 2:] - relative[:, :2]]
        )
        lines = ("{:.0f} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(*row) for row in rows.tolist())
        return [(self.output(frame), "".join(lines).encode())]

    def _names_file(self) -> Files:
        """Nothing if the folder has this very list already."""
        path, contents = self.folder.folder / "classes.txt", "".join(f"{name}\n" for name in self.class_names).encode()
        if path.is_file() and path.read_bytes().splitlines() == contents.splitlines():
            return []
        return [(Output(path, tuple(self.class_names), is_data=True), contents)]


class Voc(PreLabels):
    """PASCAL VOC's XML, whose pixels are whole, count from 1, and include both ends."""

    subfolder, suffix = "Annotations", ".xml"

    def render(self, frame: Frame, found: Detections) -> Files:
        height, width = found.image.shape[:2]
        size = {"width": width, "height": height, "depth": 3}
        root = _element("annotation", {"filename": self.image_name(frame).name, "size": size, "segmented": 0})
        # Two pixels at least, as a box that starts and ends on one is taken for a stray click.
        starts = np.minimum(found.xyxy[:, :2].round(), [width - 2, height - 2]).clip(min=0)
        corners = np.hstack([starts + 1, np.maximum(found.xyxy[:, 2:].round(), starts + 2)]).astype(int)
        for name, box in zip(found.names, corners.tolist(), strict=True):
            bndbox = dict(zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))
            flags = {"pose": "Unspecified", "truncated": 0, "difficult": 0}
            root.append(_element("object", {"name": name, **flags, "bndbox": bndbox}))
        ElementTree.indent(root)
        return [(self.output(frame), f"{ElementTree.tostring(root, 'unicode')}\n".encode(errors="replace"))]


class Coco(PreLabels):
    """One COCO detection file. Its ids count from 1, since pycocotools takes 0 for no match."""

    def planned(self) -> list[Output]:
        return [self.folder.of_all("annotations.json")._replace(is_data=True)]

    def start(self, open_files: ExitStack) -> None:
        self.images: list[dict[str, Any]] = []
        self.annotations: list[dict[str, Any]] = []
        file = open_files.enter_context(self.folder.text_file(self.planned()[0]))
        categories = [{"id": id_, "name": name, "supercategory": ""} for id_, name in enumerate(self.class_names, 1)]
        header = {"info": {"description": "Pre-labels by yolov3 predict"}, "licenses": [], "categories": categories}
        open_files.callback(json.dump, header | {"images": self.images, "annotations": self.annotations}, file)

    def render(self, frame: Frame, found: Detections) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        height, width = found.image.shape[:2]
        corners = found.xyxy.astype(float).round(2)
        xywh = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).round(2).tolist()
        return {"file_name": str(self.image_name(frame)), "width": width, "height": height}, [
            {"category_id": label + 1, "bbox": box, "area": round(box[2] * box[3], 2), "iscrowd": 0, "segmentation": []}
            for label, box in zip(found.labels.tolist(), xywh, strict=True)
        ]

    def write(self, frame: Frame, rendered: tuple[dict[str, Any], list[dict[str, Any]]]) -> None:
        image, annotations = rendered
        self.images.append({"id": len(self.images) + 1, **image})
        for annotation in annotations:
            self.annotations.append({"id": len(self.annotations) + 1, "image_id": len(self.images), **annotation})


def _element(tag: str, contents: object) -> ElementTree.Element:
    element = ElementTree.Element(tag)
    if isinstance(contents, dict):
        element.extend([_element(*item) for item in contents.items()])
    else:
        element.text = str(contents)
    return element
