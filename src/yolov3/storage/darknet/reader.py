"""A model or a backbone from Darknet's files."""

from itertools import accumulate
from pathlib import Path

import torch
from torch import Tensor

from yolov3.errors import UserError
from yolov3.models.build import Model, build_model
from yolov3.preprocess import checked_size
from yolov3.spec import MAX_STRIDE, HeadSpec, ModelSpec, Postprocessing, Preprocessing
from yolov3.storage.darknet.cfg import Section, parse_cfg
from yolov3.storage.darknet.names import class_names_for
from yolov3.storage.darknet.network import build_layers
from yolov3.storage.darknet.official import RELEASES
from yolov3.storage.darknet.translate import translate
from yolov3.storage.darknet.weights import count, fill, read_weights, stored_tensors

IMAGENET_CLASSIFIER = 1000 * (1024 + 1)  # what darknet53.weights holds after the backbone


def read_darknet(path: Path, cfg: Path | None = None, names: Path | None = None) -> Model:
    numbers = read_weights(path)
    if cfg is None and path.with_suffix(".cfg").is_file():
        cfg = path.with_suffix(".cfg")
    if cfg is not None:
        spec = read_cfg(cfg)
        needed = count(_shapes(spec))
        if len(numbers) != needed:
            raise UserError(
                f"{path} holds {len(numbers):,} numbers but {cfg} needs {needed:,}. "
                "The file is cut short or belongs to another cfg."
            )
    elif len(numbers) in RELEASES:
        release = RELEASES[len(numbers)]
        spec = release.spec([""] * release.classes)
    else:
        raise UserError(
            f"{path} needs its cfg: put {path.with_suffix('.cfg').name} beside it or pass --cfg. If it is an official "
            "model, it is cut short. If it is only a backbone, train with backbone.pretrained=FILE."
        )
    model = build_model(spec.model_copy(update={"class_names": class_names_for(path, len(spec.class_names), names)}))
    fill(stored_tensors(translate(model.network).convolutions), numbers)
    return model


def backbone_numbers(path: Path, needed: int) -> Tensor:
    """The start of a file that is exactly this backbone, or an official network built on it, cut at a layer."""
    numbers = read_weights(path)
    if len(numbers) in (needed, needed + IMAGENET_CLASSIFIER):
        return numbers[:needed]
    for release in RELEASES.values():
        tensors = _shapes(release.spec([""] * release.classes))
        sizes = accumulate(tensor.numel() for tensor in tensors)
        layer_ends = {end for end, tensor in zip(sizes, tensors, strict=True) if tensor.ndim == 4}
        if len(numbers) > needed and {needed, len(numbers)} <= layer_ends:
            return numbers[:needed]
    raise UserError(
        f"{path} holds {len(numbers):,} numbers but this backbone needs {needed:,}. "
        "The file is cut short, or is for a backbone of another kind, width or depth."
    )


def read_cfg(path: Path) -> ModelSpec:
    """The model that a cfg describes, its classes not yet named."""
    try:
        return _spec(path.read_text(encoding="utf-8-sig", errors="replace"))  # only comments go beyond ASCII
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from error
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def _spec(text: str) -> ModelSpec:
    net, sections = parse_cfg(text)
    if net.number("channels", int, 3) != 3:
        net.refuse("only 3-channel input is supported.", "channels")
    with torch.device("meta"):
        layers = build_layers(sections)
    outputs = [(section, layer) for section, layer in zip(sections, layers, strict=True) if section.kind == "yolo"]
    heads = tuple(_head(section, layer.stride) for section, layer in outputs)
    classes = outputs[0][0].number("classes", int, 20)
    for (section, layer), head in zip(outputs, heads, strict=True):
        if section.number("classes", int, 20) != classes:
            section.refuse(f"the first [yolo] has {classes} classes, and all must agree.", "classes")
        if layer.channels != (needed := len(head.anchors) * (5 + classes)):
            section.refuse(f"the convolution before it needs filters={needed}, not {layer.channels}.")
    if (iou := net.number("nms_iou", float, Postprocessing().iou, least=0)) > 1:
        net.refuse("nms_iou must be at most 1.", "nms_iou")
    size = checked_size((net.number("height", int), net.number("width", int)))
    if 0 < (tile := net.number("tile", int, 0, least=0)) < MAX_STRIDE:
        net.refuse(f"tile must be at least {MAX_STRIDE}.", "tile")
    spec = ModelSpec(
        architecture={"_target_": "yolov3.storage.darknet.CfgNetwork", "cfg": text},
        class_names=("",) * classes,
        heads=heads,
        preprocessing=Preprocessing(
            size=size,
            resize="minimal" if net.flag("minimal_padding") else "letterbox",
            tile=tile or None,
            white_level=net.number("white_level", int, 0, least=0) or None,
        ),
        postprocessing=Postprocessing(
            iou=iou,
            max_detections=net.number("max_detections", int, Postprocessing().max_detections),
            diou_beta=_diou_beta(outputs[-1][0]),
            multi_label=net.flag("multi_label"),
        ),
    )
    # The original Darknet always letterboxes and its cfgs do not say so. The fork that most others used stretches.
    release = RELEASES.get(count(_shapes(spec)))
    if net.flag("letter_box", default=release is not None and release.heads == heads):
        return spec
    return spec.model_copy(update={"preprocessing": spec.preprocessing.model_copy(update={"resize": "stretch"})})


def _head(section: Section, stride: int) -> HeadSpec:
    sides = section.numbers("anchors", float)
    if len(sides) != 2 * section.number("num", int, max(1, len(sides) // 2)) or min(sides) <= 0:
        section.refuse("anchors must be `num` pairs of positive numbers.", "anchors")
    anchors = list(zip(sides[::2], sides[1::2], strict=True))
    mask = section.numbers("mask", int, list(range(len(anchors))))
    if not all(0 <= index < len(anchors) for index in mask):
        section.refuse(f"mask must pick among the anchors 0 to {len(anchors) - 1}.", "mask")
    scale = section.number("scale_x_y", float, 1.0)
    return HeadSpec(stride=stride, anchors=tuple(anchors[index] for index in mask), scale_x_y=scale)


def _diou_beta(section: Section) -> float | None:
    """Despite its name, Darknet's greedynms is DIoU-NMS too, with a fixed exponent."""
    kinds = {"default": None, "greedynms": 0.6, "diounms": section.number("beta_nms", float, 0.6, least=0.01)}
    kind = section.options.get("nms_kind", "default")
    if kind not in kinds:
        section.refuse(f"nms_kind={kind} is not supported. These are: {', '.join(kinds)}.", "nms_kind")
    return kinds[kind]


def _shapes(spec: ModelSpec) -> list[Tensor]:
    """The tensors that a model would store, without memory behind them."""
    with torch.device("meta"):
        return stored_tensors(translate(build_model(spec).network).convolutions)
