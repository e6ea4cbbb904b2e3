"""The settings of the augmentation. conf/augment/none.yaml says what each means."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, PositiveFloat

from yolov3.signatures import Auto, Share
from yolov3.spec import Record


def _ascending(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError("give the smaller number first")
    return pair


Range = Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_ascending)]


class AugmentSettings(Record):
    """The defaults change nothing: an image is placed as it is for validation."""

    scale: Range = (1.0, 1.0)
    translate: Share = 0.0
    flip: Share | Auto = 0.0  # `DetectionData` settles "auto" from the labels
    mosaic: Share = 0.0
    mixup: Share = 0.0
    plain_finish: Share = 0.0
    random_sizes: Range | None = None
    min_visible: Share = 0.25
    rare_below: Share = 0.0
    transforms: dict[str, Any] = Field(default_factory=dict)  # albumentations transforms, or recipes for them
