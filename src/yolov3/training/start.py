"""The model that a run starts from: fresh, with a pretrained backbone, or another model adapted to these classes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from yolov3.class_names import match_classes
from yolov3.components import instantiate
from yolov3.console import say
from yolov3.data.anchors import box_sizes, fit_anchors
from yolov3.data.labels import LabelSet
from yolov3.errors import UserError
from yolov3.inference.loading import load_backbone_file, load_model
from yolov3.models import YOLOv3, pretrained
from yolov3.models.build import Model, build_model
from yolov3.preprocess import checked_size, input_size
from yolov3.settings import ModelSettings, RunSettings
from yolov3.spec import MAX_STRIDE, HeadSpec, ModelSpec, Preprocessing
from yolov3.storage.transfer import transfer_weights

DARKNET53_CHANNELS = 256  # of its finest map


class Start(NamedTuple):
    model: Model
    refining: bool  # the `refine` setting, settled


def starting_model(settings: RunSettings, labels: LabelSet) -> Start:
    return _fine_tuned(settings, labels) if settings.weights else Start(_new(settings, labels), refining=False)


def _new(settings: RunSettings, labels: LabelSet) -> Model:
    assert settings.backbone and isinstance(settings.model, ModelSettings)
    backbone, start = settings.backbone.model_dump(exclude={"pretrained"}), settings.backbone.pretrained
    imagenet = _imagenet_model(start, backbone)
    if imagenet and settings.backbone.target == "yolov3.models.Darknet":
        backbone |= pretrained.darknet_arguments(imagenet)
    neck = settings.model.model_dump(exclude={"anchors"})
    if neck["width"] == "auto":
        with torch.device("meta"):
            neck["width"] = min(1, max(0.25, instantiate(backbone).channels[0] / DARKNET53_CHANNELS))
    heads = [
        HeadSpec(stride=MAX_STRIDE >> level, anchors=((1, 1),) * 3) for level in range(len(settings.model.channels))
    ]
    architecture = {"_target_": "yolov3.models.YOLOv3", "backbone": backbone, **neck}
    model = build_model(_spec(settings, labels, architecture, heads, "letterbox"))

    assert isinstance(model.network, YOLOv3)
    if imagenet:
        pretrained.copy_weights(imagenet, model.network.backbone)
        say(f"The backbone starts from the ImageNet weights {imagenet.pretrained_cfg['hf_hub_id']}.")
    elif isinstance(start, str):
        load_backbone_file(model.network.backbone, Path(start))
        say(f"The backbone starts from {start}.")
    return model


def _imagenet_model(start: bool | str | None, backbone: dict[str, Any]) -> Any:
    """The timm model that `backbone.pretrained` asks for, if it asks for one."""
    if start is True:
        name = backbone["name"] if backbone["_target_"] == "yolov3.models.TimmBackbone" else pretrained.DARKNET53
    elif start and start.startswith("timm/"):
        name = start.removeprefix("timm/")
    else:
        return None
    with torch.device("meta"):  # shapes only
        pretrained.check_fit(name, instantiate(backbone))
    return pretrained.fetch(name)


def _fine_tuned(settings: RunSettings, labels: LabelSet) -> Start:
    assert settings.weights
    cfg, names = (Path(path) if path else None for path in (settings.weights_cfg, settings.weights_names))
    source = load_model(Path(settings.weights), cfg, names, settings.trust)
    spec = source.spec
    model = build_model(_spec(settings, labels, spec.architecture, spec.heads, spec.preprocessing.resize))
    say(f"The network is that of {settings.weights}. {transfer_weights(source, model)}")
    knows_all = len(match_classes(labels.class_names, spec.class_names)) == len(labels.class_names)
    refining = knows_all if settings.refine == "auto" else settings.refine
    if refining:
        say("It is refined at a tenth of the rate, with its BatchNorm statistics held. refine=false trains it in full.")
    return Start(model, refining)


def _spec(
    settings: RunSettings, labels: LabelSet, architecture: dict[str, Any], heads: Sequence[HeadSpec], usual_resize: str
) -> ModelSpec:
    """`heads` gives the strides, the anchors to keep, and how many to fit."""
    preprocessing = _preprocessing(settings, labels, usual_resize)
    anchors = settings.model.anchors
    by_head = [head.anchors for head in heads]
    if anchors != "keep":
        if anchors == "fit":
            count = sum(map(len, by_head))
            anchors = fit_anchors(box_sizes(labels, preprocessing), count).tolist()
        if settings.weights and any(len(own) * len(heads) != len(anchors) for own in by_head):
            raise UserError(f"model.anchors must suit {settings.weights}, whose heads have {list(map(len, by_head))}.")
        finest_first = sorted(head.stride for head in heads)
        shares = np.reshape(anchors, (len(heads), -1, 2)).tolist()
        by_head = [shares[finest_first.index(head.stride)] for head in heads]
    return ModelSpec(
        architecture=architecture,
        class_names=labels.class_names,
        heads=tuple(
            HeadSpec(stride=head.stride, anchors=own, scale_x_y=settings.loss.scale_x_y)
            for head, own in zip(heads, by_head, strict=True)
        ),
        preprocessing=preprocessing,
        postprocessing=settings.postprocess,
    )


def _preprocessing(settings: RunSettings, labels: LabelSet, usual_resize: str) -> Preprocessing:
    data = settings.data
    resize = usual_resize if data.resize == "auto" else data.resize
    asked = Preprocessing.model_validate({"size": checked_size(data.image_size), "resize": resize})
    if resize != "minimal" or not isinstance(data.image_size, int):
        return asked
    # Train on the commonest shape of input, and spend nothing on padding that most images would not have.
    shapes = [input_size(labels.size(index), asked) for index in range(len(labels))]
    return asked.model_copy(update={"size": max(sorted(set(shapes)), key=shapes.count)})
