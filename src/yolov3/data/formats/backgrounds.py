"""A folder of images that show no object."""

from yolov3.data.formats.raw import Collector
from yolov3.data.formats.reader import Reader
from yolov3.data.formats.tree import stem
from yolov3.data.split_names import Split

BACKGROUNDS = "backgrounds"


class BackgroundReader(Reader):
    format = BACKGROUNDS

    def survey(self) -> list[Split]:
        return [Split(BACKGROUNDS, (self.tree.root,))] if self.images.paths else []

    def read(self, split: Split, into: Collector) -> None:
        for image in self.images.paths:
            into.add_image(image, "", stem(image))
