"""What a cfg's sections mean: the module each becomes, what it reads, and the shape of its output."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from yolov3.errors import did_you_mean
from yolov3.models.blocks import MaxPool
from yolov3.storage.darknet.cfg import Section

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "linear": nn.Identity,
    "leaky": partial(nn.LeakyReLU, 0.1, inplace=True),
    "relie": partial(nn.LeakyReLU, 0.01, inplace=True),
    "relu": partial(nn.ReLU, inplace=True),
    "relu6": partial(nn.ReLU6, inplace=True),
    "logistic": nn.Sigmoid,
    "tanh": nn.Tanh,
    "elu": nn.ELU,
    "swish": nn.SiLU,
    "mish": nn.Mish,
}


class Layer(NamedTuple):
    module: nn.Module  # called with one tensor a source
    sources: list[int]  # the layers it reads; -1 is the image
    channels: int
    stride: int


IMAGE = Layer(nn.Identity(), [], channels=3, stride=1)


class Route(nn.Module):
    """Concatenates one of `groups` equal channel slices of each input."""

    def __init__(self, groups: int, group: int) -> None:
        super().__init__()
        self.groups, self.group = groups, group

    def forward(self, *inputs: Tensor) -> Tensor:
        parts = [x.chunk(self.groups, 1)[self.group] if self.groups > 1 else x for x in inputs]
        return torch.cat(parts, 1) if len(parts) > 1 else parts[0]


class Shortcut(nn.Module):
    def __init__(self, activation: nn.Module) -> None:
        super().__init__()
        self.activation = activation

    def forward(self, first: Tensor, *others: Tensor) -> Tensor:
        return self.activation(sum(others, first))


def convolutional(section: Section, before: Sequence[Layer], last: Layer) -> Layer:
    filters, size, stride, groups = (section.number(key, int, 1) for key in ("filters", "size", "stride", "groups"))
    padding = size // 2 if section.flag("pad") else section.number("padding", int, 0, least=0)
    if not 0 <= 2 * padding - size + stride < stride:
        section.refuse(f"size {size} with padding {padding} shifts the grid of cells, which is not supported.")
    if last.channels % groups or filters % groups:
        section.refuse(f"{groups} groups do not divide {last.channels} inputs and {filters} filters.", "groups")
    normalised = section.flag("batch_normalize")
    block = nn.Sequential()
    block.conv = nn.Conv2d(last.channels, filters, size, stride, padding, groups=groups, bias=not normalised)
    block.norm = nn.BatchNorm2d(filters) if normalised else nn.Identity()
    block.activation = _activation(section, default="logistic")
    return Layer(block, [len(before) - 1], filters, last.stride * stride)


def shortcut(section: Section, before: Sequence[Layer], last: Layer) -> Layer:
    sources = _sources(section, "from", before)
    if any((before[i].channels, before[i].stride) != (last.channels, last.stride) for i in sources):
        section.refuse("adding maps of different shapes is not supported.", "from")
    return last._replace(module=Shortcut(_activation(section, default="linear")), sources=[len(before) - 1, *sources])


def route(section: Section, before: Sequence[Layer], last: Layer) -> Layer:
    sources = _sources(section, "layers", before)
    groups, group = section.number("groups", int, 1), section.number("group_id", int, 0, least=0)
    if group >= groups or any(before[i].channels % groups for i in sources):
        section.refuse(f"its inputs have no slice {group} of {groups} equal ones.", "groups")
    if len({before[i].stride for i in sources}) > 1:
        section.refuse("the maps it joins differ in size.", "layers")
    channels = sum(before[i].channels for i in sources) // groups
    return Layer(Route(groups, group), sources, channels, before[sources[0]].stride)


def upsample(section: Section, before: Sequence[Layer], last: Layer) -> Layer:
    factor = section.number("stride", int, 2)
    if last.stride % factor:
        section.refuse(f"{factor} does not divide its input's stride of {last.stride}.", "stride")
    return Layer(nn.Upsample(scale_factor=factor), [len(before) - 1], last.channels, last.stride // factor)


def maxpool(section: Section, before: Sequence[Layer], last: Layer) -> Layer:
    stride = section.number("stride", int, 1)
    pool = MaxPool(section.number("size", int, stride), stride)
    return Layer(pool, [len(before) - 1], last.channels, last.stride * stride)


def dropout(section: Section, before: Sequence[Layer], last: Layer) -> Layer:
    probability = section.number("probability", float, 0.2, least=0)
    if probability >= 1:
        section.refuse("probability must be below 1.", "probability")
    return last._replace(module=nn.Dropout(probability), sources=[len(before) - 1])


def yolo(section: Section, before: Sequence[Layer], last: Layer) -> Layer:
    """Decoding happens outside the network, so this only marks an output."""
    block = last.module
    if not isinstance(block, nn.Sequential) or not all(isinstance(part, nn.Identity) for part in list(block)[1:]):
        section.refuse("it must follow a [convolutional] with activation=linear and no batch_normalize.")
    return last._replace(module=nn.Identity(), sources=[len(before) - 1])


# For each section: its builder, the keys it obeys, and the keys that matter only to Darknet's own training.
SECTIONS: dict[str, tuple[Callable[[Section, Sequence[Layer], Layer], Layer], str, str]] = {
    "convolutional": (convolutional, "filters size stride groups pad padding batch_normalize activation", ""),
    "shortcut": (shortcut, "from activation", ""),
    "route": (route, "layers groups group_id", ""),
    "upsample": (upsample, "stride", ""),
    "maxpool": (maxpool, "size stride", ""),
    "dropout": (dropout, "probability", "dropblock dropblock_size_rel dropblock_size_abs"),
    "yolo": (
        yolo,
        "mask anchors classes num scale_x_y nms_kind beta_nms",
        "jitter resize random max ignore_thresh truth_thresh iou_thresh iou_thresh_kind iou_loss iou_normalizer "
        "obj_normalizer cls_normalizer delta_normalizer max_delta label_smooth_eps objectness_smooth focal_loss "
        "counters_per_class show_details",
    ),
}
TRAINING_KEYS = ["stopbackward", "onlyforward", "learning_rate", "dont_update", "burnin_update", "train_only_bn"]
NEUTRAL_OPTIONS = {"dilation=1", "new_coords=0", "antialiasing=0", "xnor=0", "binary=0", "weights_type=none"}


def build_layer(section: Section, before: Sequence[Layer]) -> Layer:
    if section.kind not in SECTIONS:
        section.refuse(f"this section is not supported. These are: {', '.join(SECTIONS)}.")
    builder, obeyed, ignored = SECTIONS[section.kind]
    known = [*obeyed.split(), *ignored.split(), *TRAINING_KEYS]
    for key, value in section.options.items():
        if key not in known and f"{key}={value}" not in NEUTRAL_OPTIONS:
            section.refuse(f"{key}={value} is not supported.{did_you_mean(key, known)}", key)
    return builder(section, before, before[-1] if before else IMAGE)


def _activation(section: Section, default: str) -> nn.Module:
    name = section.options.get("activation", default)
    if name not in ACTIVATIONS:
        section.refuse(f"activation={name} is not supported. These are: {', '.join(ACTIVATIONS)}.", "activation")
    return ACTIVATIONS[name]()


def _sources(section: Section, key: str, before: Sequence[Layer]) -> list[int]:
    """Negative indices count back from this layer; the others count from the first."""
    sources = [index + len(before) if index < 0 else index for index in section.numbers(key, int)]
    if not all(0 <= index < len(before) for index in sources):
        section.refuse(f"{key}={section.options[key]} must name layers before this one, number {len(before)}.", key)
    return sources
