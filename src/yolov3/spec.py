"""Everything about a model except its weights, as plain data. Checkpoints and exports carry it."""

from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, field_validator

MAX_STRIDE = 32  # input sides are multiples of this
MAX_SIDE = 8192


class Record(BaseModel):
    """Immutable, and strict about unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class HeadSpec(Record):
    """How one output map is decoded."""

    stride: PositiveInt
    anchors: tuple[tuple[PositiveFloat, PositiveFloat], ...]  # (width, height) in input pixels
    scale_x_y: float = Field(default=1.0, ge=1)  # how many cells wide the range of a predicted centre is


class Tones(NamedTuple):
    """How 16-bit and transparent images become 8-bit RGB."""

    white_level: int | None = None  # the 16-bit value that is white; None takes it from each image's own depth
    transparency: Literal["ground", "ignore"] = "ground"  # lay the image on a plain ground, or drop its alpha


class Preprocessing(Record):
    """How an image becomes the network's input, which is RGB in 0..1.

    letterbox: fit inside `size` and pad to it. stretch: resize to `size`.
    minimal: fit the long side to the larger of `size` and pad only to a multiple of 32.

    With `tile`, an image larger than that is also cut into overlapping squares, and each is fitted in the same way.
    """

    size: tuple[PositiveInt, PositiveInt]  # (height, width)
    resize: Literal["letterbox", "minimal", "stretch"] = "letterbox"
    tile: int | None = Field(default=None, ge=MAX_STRIDE)  # a tile's side, in pixels of the image
    white_level: PositiveInt | None = None  # this and the next are the fields of `Tones`
    transparency: Literal["ground", "ignore"] = "ground"

    @property
    def tones(self) -> Tones:
        return Tones(self.white_level, self.transparency)


class Postprocessing(Record):
    """Which boxes are kept. The defaults are for scoring, which wants the low-confidence tail too."""

    conf: float = Field(default=0.001, ge=0, le=1)
    iou: float = Field(default=0.5, ge=0, le=1)
    max_detections: PositiveInt = 300
    diou_beta: PositiveFloat | None = None  # some Darknet cfgs ask for DIoU-NMS with this exponent; None is plain NMS
    multi_label: bool = False  # whether `predict` may give one object a box for each of several classes


class ModelSpec(Record):
    architecture: dict[str, Any]  # `_target_` names the network's class; the other keys are its arguments
    class_names: tuple[str, ...] = Field(min_length=1)
    heads: tuple[HeadSpec, ...] = Field(min_length=1)  # in the order of the network's outputs
    preprocessing: Preprocessing
    postprocessing: Postprocessing = Postprocessing()

    @field_validator("preprocessing", mode="before")
    @classmethod
    def _tones_of_older_files(cls, stored: Any) -> Any:
        """A file that does not state its tones is of a model that learned from images read in this way."""
        older = isinstance(stored, dict) and "white_level" not in stored
        return {"white_level": 65535, "transparency": "ignore", **stored} if older else stored

    @property
    def head_channels(self) -> list[int]:
        return [len(head.anchors) * (5 + len(self.class_names)) for head in self.heads]
