"""What a run starts from: fresh weights, a pretrained backbone, another model, or its own last checkpoint."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import torch
from pydantic import Field, PositiveFloat

from yolov3.class_names import match_classes
from yolov3.components import accepted, instantiate, named_targets
from yolov3.console import say
from yolov3.data.anchors import box_sizes, fit_anchors
from yolov3.data.index.kept import trained_on
from yolov3.data.index.record import of_released_run
from yolov3.data.source import DataSource
from yolov3.errors import UserError
from yolov3.inference.limits import postprocessing_for
from yolov3.inference.loading import load_backbone_file, load_trainable
from yolov3.models import pretrained as imagenet
from yolov3.models.build import Model, architecture_of, build_model, heads_for, new_model, strides_of
from yolov3.runs import RunFolder, SweepFolder
from yolov3.signatures import Auto
from yolov3.storage.checkpoint import checkpoint_from, read_contents
from yolov3.storage.transfer import transfer_weights
from yolov3.training.callbacks.held_layers import FROZEN_STRIDE
from yolov3.training.datamodule import DetectionData

Anchors = Literal["fit", "keep"] | Annotated[list[tuple[PositiveFloat, PositiveFloat]], Field(min_length=1)]


class Start(NamedTuple):
    model: Model
    refine: bool = False
    step: int = 0  # how many it has behind it

    def module_arguments(self, config: dict[str, Any]) -> dict[str, Any]:
        """For `YoloModule`, with each `auto` that depends on the start settled."""
        optimizer, frozen = dict(config["optimizer"]), config["freeze_backbone_epochs"]
        if optimizer["backbone_lr_factor"] == "auto":  # the full rate would undo the pretraining
            optimizer["backbone_lr_factor"] = 0.1 if is_pretrained(config) else 1.0
        if frozen == "auto" and (config["weights"] or not is_pretrained(config)):
            frozen = 0
        if (stride := config["freeze_to_stride"]) == "auto" and not config["weights"]:
            stride = FROZEN_STRIDE if is_pretrained(config) else 0  # a fresh neck has more use for the time
        arguments = {"class_names": self.model.spec.class_names, "model": self.model, "refine": self.refine}
        parts = {"loss": config["loss"], "optimizer": optimizer, "schedule": config.get("schedule")}
        held = {"freeze_backbone_epochs": frozen, "freeze_to_stride": stride}
        return arguments | parts | held | {"ema_decay": config["ema_decay"]}


def is_pretrained(config: dict[str, Any]) -> bool:
    return bool(config["weights"] or config["backbone"].get("pretrained"))


def starting_point(config: dict[str, Any], data: DetectionData, folder: RunFolder) -> Start:
    torch.manual_seed(config["seed"])
    if folder.last.exists():
        return _resumed(config, data, folder)
    _follow_earlier_job(config, data, folder)
    scale_x_y, model = config["loss"].get("scale_x_y", 1), dict(config["model"])
    anchors = model.pop("anchors", "fit")
    if config["weights"]:
        return fine_tuned(**accepted(fine_tuned, config | {"data": data, "anchors": anchors, "scale_x_y": scale_x_y}))
    backbone = dict(config["backbone"])
    pretrained = backbone.pop("pretrained", None)
    source = _imagenet_model(pretrained, backbone)
    if source and backbone["_target_"] == "yolov3.models.Darknet":
        backbone |= imagenet.darknet_arguments(source)
    architecture = architecture_of(model, backbone, config["neck"], config["head"])
    anchors = settled(data, 3 * len(strides_of(architecture)), anchors=anchors)
    built = new_model(architecture, anchors, scale_x_y, **_fitted_to(data, config["postprocess"]))
    fill_backbone(built, source, pretrained=pretrained)
    return Start(built)


def fill_backbone(model: Model, source: Any, *, pretrained: bool | str | None = None) -> None:
    """`pretrained` is true for ImageNet, timm/NAME, or a file. `source` is the timm model for the first two."""
    backbone: Any = model.network.backbone_layers()[0] if pretrained else None
    if source:
        imagenet.copy_weights(source, backbone)
        say(f"The backbone starts from the ImageNet weights {source.pretrained_cfg['hf_hub_id']}.")
    elif isinstance(pretrained, str):
        load_backbone_file(backbone, Path(pretrained))
        say(f"The backbone starts from {pretrained}.")
    else:
        say("The network starts from scratch.")


def fine_tuned(
    data: DetectionData,
    anchors: Any,
    scale_x_y: float,
    *,
    weights: str | None,
    weights_cfg: str | None,
    weights_names: str | None,
    trust: bool,
    refine: Auto | bool,
    postprocess: dict[str, Any],
) -> Start:
    cfg, names = (Path(path) if path else None for path in (weights_cfg, weights_names))
    source, record = load_trainable(Path(str(weights)).expanduser(), cfg, names, trust, data.source.encoding)
    if data.tile == "auto":
        data.tile = source.spec.preprocessing.tile
    if data.resize == "auto":
        data.resize = source.spec.preprocessing.resize
    heads: Sequence[Any] = [head.model_copy(update={"scale_x_y": scale_x_y}) for head in source.spec.heads]
    if anchors != "keep":
        counts = [len(head.anchors) for head in heads]
        anchors = settled(data, sum(counts), anchors=anchors)
        if any(count * len(heads) != len(anchors) for count in counts):
            raise UserError(f"model.anchors must suit {weights}, whose heads have {counts}.")
        heads = heads_for([head.stride for head in heads], anchors, scale_x_y)
    model = build_model(source.spec.model_copy(update={"heads": tuple(heads)} | _fitted_to(data, postprocess)))
    say(f"The network is that of {weights}. {transfer_weights(source, model)}")
    if "images" in record and (seen := trained_on(data.splits.val, record)):
        say(f"That model was trained on {seen:,} of the validation images, which flatters the scores.", "yellow")
    if refine == "auto":
        refine = len(match_classes(data.class_names, source.spec.class_names)) == len(data.class_names)
    if refine:
        say("It is refined at a tenth of the rate, with its BatchNorm statistics held. refine=false trains it in full.")
    return Start(model, refine)


def settled(data: DetectionData, count: int, *, anchors: Anchors = "fit") -> Any:
    if anchors == "keep":
        raise UserError("model.anchors=keep needs a model whose anchors to keep: set weights=.")
    return fit_anchors(box_sizes(data.splits.train, data.preprocessing), count) if anchors == "fit" else anchors


def _fitted_to(data: DetectionData, postprocess: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `ModelSpec` that depend on the data."""
    limits = postprocessing_for(*data.splits, **postprocess)
    return {"class_names": data.class_names, "preprocessing": data.preprocessing, "postprocessing": limits}


def _imagenet_model(pretrained: bool | str | None, backbone: dict[str, Any]) -> Any:
    """The timm model that `backbone.pretrained` asks for, if it asks for one."""
    if pretrained is True:
        name = backbone["name"] if backbone["_target_"] == "yolov3.models.TimmBackbone" else imagenet.DARKNET53
    elif pretrained and pretrained.startswith("timm/"):
        name = pretrained.removeprefix("timm/")
    else:
        return None
    with torch.device("meta"):  # shapes only
        imagenet.check_fit(name, instantiate(backbone))
    return imagenet.fetch(name)


def _resumed(config: dict[str, Any], data: DetectionData, folder: RunFolder) -> Start:
    try:
        contents = read_contents(folder.last)
    except UserError as error:
        best = f", or start a new run from its best epoch with weights={folder.best}" if folder.best.exists() else ""
        raise UserError(f"{error} Delete that file and resume, which repeats the run from its start{best}.") from error
    vouched_for = set(named_targets(contents["spec"])) <= set(named_targets(config))
    model, record = checkpoint_from(contents, folder.last, trust=config["trust"] or vouched_for)
    data.kept, data.preprocessing = of_released_run(folder.path, record), model.spec.preprocessing
    try:
        data.splits  # noqa: B018 - reading them holds them against the record
    except UserError as error:
        advice = f"Restore the data and resume, or train on in a new run with weights={folder.last}."
        raise UserError(f"{error}\n{advice}") from error
    return Start(model, contents["hyper_parameters"].get("refine", False), contents["global_step"])


def _follow_earlier_job(config: dict[str, Any], data: DetectionData, folder: RunFolder) -> None:
    """The jobs of a sweep can be compared only if they have one split, however much later some of them start."""
    sweep, keys = SweepFolder(folder.path.parent), [*DataSource.model_fields, "train", "val"]
    for job in map(sweep.job, sweep.read_plan().jobs if sweep.plan.is_file() else ()):
        theirs = job.read_config()["data"] if job.best.exists() and job != folder else None
        if theirs and all(theirs.get(key) == config["data"].get(key) for key in keys):
            data.kept = of_released_run(job.path, read_contents(job.best)["validation"])
            return
