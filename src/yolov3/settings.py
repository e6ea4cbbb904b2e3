"""The strict schema of a run's configuration. conf/ holds the values and says what each means."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Tag,
    model_validator,
)

from yolov3.spec import MAX_SIDE, MAX_STRIDE, Postprocessing, Record


def _ascending(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError("give the smaller number first")
    return pair


def _duration(value: Any) -> Any:
    if not re.fullmatch(r"\d+:\d+:\d+:\d+", str(value)):
        raise ValueError("give days, hours, minutes and seconds, as in 00:01:30:00")
    return value


Share = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(gt=0, le=MAX_SIDE, multiple_of=MAX_STRIDE)]
Range = Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_ascending)]
Auto = Literal["auto"]
Anchors = Annotated[list[tuple[PositiveFloat, PositiveFloat]], Field(min_length=1)]


class Component(Record):
    """A class named by `_target_`. The other keys are its arguments, checked here if the class is ours."""

    model_config = ConfigDict(extra="allow", serialize_by_alias=True)
    target: str = Field(alias="_target_")

    @model_validator(mode="after")
    def _arguments_fit(self) -> Self:
        if self.target in ARGUMENTS:
            ARGUMENTS[self.target].model_validate(self.model_extra)
        return self


class BackboneSettings(Component):
    pretrained: bool | str | None = None


class _DarknetArguments(Record):
    units: list[NonNegativeInt] = Field(default=[], min_length=4, max_length=5)
    width: PositiveFloat = 1
    depth: PositiveFloat = 1
    slope: NonNegativeFloat = 0.1


class _TinyArguments(Record):
    width: PositiveFloat = 1


class _TimmArguments(Record):
    name: str


class _BestPredictionsArguments(Record):
    top_k: PositiveInt = 1
    iou_power: NonNegativeFloat = 1


# What our own components accept, so that a sweep's points can be checked without importing torch.
ARGUMENTS: dict[str, type[Record]] = {
    "yolov3.models.Darknet": _DarknetArguments,
    "yolov3.models.TinyDarknet": _TinyArguments,
    "yolov3.models.TimmBackbone": _TimmArguments,
    "yolov3.loss.BestAnchor": Record,
    "yolov3.loss.BestAnchorPerHead": Record,
    "yolov3.loss.BestPredictions": _BestPredictionsArguments,
}


class LoadedModelSettings(Record):
    """All that is left to choose when `weights` supplies the network."""

    anchors: Literal["keep", "fit"] | Anchors


class ModelSettings(Record):
    channels: list[PositiveInt] = Field(min_length=1)
    blocks: list[NonNegativeInt]
    width: Auto | PositiveFloat
    spp: bool
    anchors: Literal["fit"] | Anchors

    @model_validator(mode="after")
    def _levels_agree(self) -> Self:
        if len(self.blocks) != len(self.channels):
            raise ValueError("channels and blocks need one entry for each head")
        if self.anchors != "fit" and len(self.anchors) % len(self.channels):
            raise ValueError(f"{len(self.anchors)} anchors cannot be shared out among {len(self.channels)} heads")
        return self


class DataSettings(Record):
    root: str
    format: str
    images: str | None
    classes: list[str] | None
    train: str | list[str] | None
    val: str | None
    image_size: Side | tuple[Side, Side]
    resize: Literal["auto", "letterbox", "minimal", "stretch"]
    batch_size: PositiveInt
    workers: Auto | NonNegativeInt
    cache_gb: NonNegativeFloat

    model_config = ConfigDict(coerce_numbers_to_str=True)  # a split or a class may be called 2007


class AugmentSettings(Record):
    """The defaults change nothing: an image is placed as it is for validation."""

    scale: Range = (1.0, 1.0)
    translate: Share = 0.0
    flip: Share = 0.0
    mosaic: Share = 0.0
    mixup: Share = 0.0
    plain_finish: Share = 0.0
    random_sizes: Range | None = None
    min_visible: Share = 0.25
    transforms: dict[str, Component | None] = Field(default_factory=dict)


class LossSettings(Record):
    assigner: Component
    ignore: Literal["anchor_shape", "predicted_box"]
    ignore_threshold: Share
    reduction: Literal["per_image", "head_mean"]
    box_terms: Literal["plain", "darknet"]
    objectness: Literal["one", "iou"]
    scale_x_y: float = Field(ge=1)
    label_smoothing: float = Field(ge=0, lt=0.5)
    lambda_xy: NonNegativeFloat
    lambda_wh: NonNegativeFloat
    lambda_iou: NonNegativeFloat
    lambda_conf: NonNegativeFloat
    lambda_noobj: NonNegativeFloat
    lambda_cls: NonNegativeFloat


class _OptimizerSettings(Record):
    lr: PositiveFloat
    backbone_lr_factor: Auto | NonNegativeFloat
    weight_decay: NonNegativeFloat
    momentum: float = Field(ge=0, lt=1)
    scale_lr: bool


class SgdSettings(_OptimizerSettings):
    name: Literal["sgd"]
    nesterov: bool


class AdamWSettings(_OptimizerSettings):
    name: Literal["adamw"]


class MuonSettings(_OptimizerSettings):
    name: Literal["muon"]
    adamw_lr_factor: PositiveFloat


class _ScheduleSettings(Record):
    warmup_epochs: NonNegativeFloat
    warmup_steps: NonNegativeInt


class DecaySettings(_ScheduleSettings):
    name: Literal["cosine", "linear"]
    hold: float = Field(ge=0, lt=1)
    final_factor: Share


class StepSettings(_ScheduleSettings):
    name: Literal["step"]
    every_epochs: PositiveInt
    factor: Share


OptimizerSettings = Annotated[SgdSettings | AdamWSettings | MuonSettings, Field(discriminator="name")]
ScheduleSettings = Annotated[DecaySettings | StepSettings, Field(discriminator="name")]
BatchLimit = Annotated[int, Field(gt=0, strict=True)] | Annotated[float, Field(gt=0, le=1)]


class TrainerSettings(Record):
    accelerator: Literal["auto", "cpu", "gpu", "cuda", "mps"]
    devices: Auto | PositiveInt | Annotated[list[NonNegativeInt], Field(min_length=1)]
    num_nodes: PositiveInt
    strategy: Literal["auto", "ddp"]
    precision: Literal["auto", "fp32", "bf16", "fp16", "32-true", "bf16-mixed", "16-mixed", 32, 16]
    max_epochs: Auto | PositiveInt
    max_steps: Literal[-1] | PositiveInt
    max_time: Annotated[str, BeforeValidator(_duration)] | None
    fast_dev_run: bool | PositiveInt
    accumulate_grad_batches: PositiveInt
    gradient_clip_val: PositiveFloat | None
    sync_batchnorm: bool
    check_val_every_n_epoch: Auto | PositiveInt
    limit_train_batches: BatchLimit
    limit_val_batches: BatchLimit | Literal[0]
    num_sanity_val_steps: NonNegativeInt
    log_every_n_steps: PositiveInt
    enable_progress_bar: bool
    deterministic: bool
    detect_anomaly: bool
    profiler: Literal["simple", "advanced", "pytorch"] | None

    @property
    def processes(self) -> int:
        """On each machine; at least this many when `devices` is auto."""
        return len(self.devices) if isinstance(self.devices, list) else 1 if self.devices == "auto" else self.devices


class WandbSettings(Record):
    mode: Literal["offline", "online"]
    project: str = Field(pattern=r"^[^/\\#?%:]{1,128}$")
    entity: str | None
    group: str | None
    tags: list[Annotated[str, Field(min_length=1, max_length=64)]]
    log_model: bool
    id: str | None = None  # drawn when the run's folder is made, so that a resumed run continues it

    model_config = ConfigDict(coerce_numbers_to_str=True)


class LoggerSettings(Record):
    wandb: WandbSettings | None = None
    tensorboard: bool = False


class CheckpointSettings(Record):
    monitor: Literal["ap", "ap50", "ap75", "ar100", "voc07_map", "voc_map"]
    every_minutes: PositiveFloat


class RunSettings(Record):
    name: str = Field(pattern=r"^[^/\\]+$")
    seed: int = Field(ge=0, lt=2**32)
    output_dir: str | None
    weights: str | None
    weights_cfg: str | None
    weights_names: str | None
    trust: bool
    refine: Auto | bool = False
    freeze_backbone_epochs: Auto | NonNegativeInt
    ema_decay: Annotated[float, Field(gt=0, lt=1)] | None
    compile: bool
    parallel_jobs: PositiveInt
    data: DataSettings
    augment: AugmentSettings
    backbone: BackboneSettings | None
    model: Annotated[
        Annotated[ModelSettings, Tag("built")] | Annotated[LoadedModelSettings, Tag("loaded")],
        Discriminator(lambda model: "loaded" if dict(model).keys() == {"anchors"} else "built"),
    ]
    loss: LossSettings
    optimizer: OptimizerSettings
    schedule: ScheduleSettings
    postprocess: Postprocessing
    trainer: TrainerSettings
    checkpoint: CheckpointSettings
    logger: LoggerSettings
    callbacks: dict[str, Component | None]

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @property
    def starts_pretrained(self) -> bool:
        return bool(self.weights or (self.backbone and self.backbone.pretrained))

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json")
