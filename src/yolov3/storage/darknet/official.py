"""The released YOLOv3 models, which are recognised by their length and need no cfg."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from yolov3.data.anchors import STOCK_ANCHORS
from yolov3.spec import HeadSpec, ModelSpec, Preprocessing

STOCK_HEADS = tuple(
    HeadSpec(stride=8 << level, anchors=STOCK_ANCHORS[3 * level : 3 * level + 3]) for level in (2, 1, 0)
)
TINY_HEADS = (
    HeadSpec(stride=32, anchors=((81, 82), (135, 169), (344, 319))),
    HeadSpec(stride=16, anchors=((10, 14), (23, 27), (37, 58))),
)


class Release(NamedTuple):
    name: str
    architecture: dict[str, Any]
    heads: tuple[HeadSpec, ...]
    classes: int
    side: int  # of the input, as in its cfg

    def spec(self, class_names: Sequence[str]) -> ModelSpec:
        return ModelSpec(
            architecture=self.architecture,
            class_names=tuple(class_names),
            heads=self.heads,
            preprocessing=Preprocessing(size=(self.side, self.side), resize="letterbox"),
        )


def native(backbone: str = "Darknet", units: Sequence[int] | None = None, **neck: Any) -> dict[str, Any]:
    arguments = {"units": list(units)} if units else {}
    return {
        "_target_": "yolov3.models.YOLOv3",
        "backbone": {"_target_": f"yolov3.models.{backbone}", **arguments},
        **neck,
    }


# By the count of numbers in the .weights file.
RELEASES = {
    62_001_757: Release("yolov3", native(), STOCK_HEADS, 80, 608),
    63_052_381: Release("yolov3-spp", native(spp=True), STOCK_HEADS, 80, 608),
    8_858_734: Release("yolov3-tiny", native("TinyDarknet", channels=[256, 128], blocks=[1, 0]), TINY_HEADS, 80, 416),
    61_678_657: Release("yolov3-voc", native(), STOCK_HEADS, 20, 416),
}
