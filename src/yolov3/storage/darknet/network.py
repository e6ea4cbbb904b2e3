"""The network that a cfg describes."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from yolov3.errors import UserError
from yolov3.models.heads import as_output
from yolov3.models.network import Network
from yolov3.spec import MAX_STRIDE
from yolov3.storage.darknet.cfg import Section, parse_cfg
from yolov3.storage.darknet.layers import Layer, build_layer


class CfgNetwork(Network):
    """`cfg` is the file's text. The convolution before each [yolo] takes its width from `head_channels`."""

    def __init__(self, head_channels: Sequence[int], classes: int, cfg: str) -> None:
        super().__init__()
        self.cfg = cfg
        sections = with_head_channels(parse_cfg(cfg)[1], head_channels)
        layers = build_layers(sections)
        self.layers = nn.ModuleList(layer.module for layer in layers)
        self.sources = [layer.sources for layer in layers]
        self.outputs = [index for index, section in enumerate(sections) if section.kind == "yolo"]
        self.strides = [layers[index].stride for index in self.outputs]
        for conv in self.output_convs():
            as_output(conv, classes)
        self.last_reader = {source: index for index, sources in enumerate(self.sources) for source in sources}

        # A cfg does not say where its backbone ends. Take the last residual unit, or else the widest layer.
        trunk = range(self.outputs[0] - 1)
        residuals = [index for index in trunk if sections[index].kind == "shortcut"]
        self.backbone_end = 1 + max(residuals or [max(trunk, key=lambda index: layers[index].channels, default=-1)])

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = {-1: images}
        for index, (layer, sources) in enumerate(zip(self.layers, self.sources, strict=True)):
            maps[index] = layer(*(maps[source] for source in sources))
            for source in {source for source in sources if self.last_reader[source] == index}:
                del maps[source]
        return [maps[index] for index in self.outputs]

    def backbone_layers(self) -> list[nn.Module]:
        return list(self.layers)[: self.backbone_end]

    def output_convs(self) -> list[nn.Conv2d]:
        return [conv for index in self.outputs for conv in self.layers[index - 1].children() if type(conv) is nn.Conv2d]


def with_head_channels(sections: list[Section], head_channels: Sequence[int]) -> list[Section]:
    convs = [section for section, following in pairwise(sections) if following.kind == "yolo"]
    if len(convs) != len(head_channels):
        raise UserError(f"The cfg has {len(convs)} [yolo] sections, but there are anchors for {len(head_channels)}.")
    for conv, channels in zip(convs, head_channels, strict=True):
        if conv.kind == "convolutional":  # anything else is refused when the [yolo] is built
            conv.set(filters=channels)
    return sections


def build_layers(sections: Sequence[Section]) -> list[Layer]:
    layers: list[Layer] = []
    heads: set[int] = set()
    for index, section in enumerate(sections):
        layer = build_layer(section, layers)
        if heads & set(layer.sources):
            section.refuse("reading a [yolo] layer, or the convolution before one, is not supported.")
        if MAX_STRIDE % layer.stride:
            section.refuse(f"its map has stride {layer.stride}; only strides that divide {MAX_STRIDE} are supported.")
        if section.kind == "yolo":
            heads |= {index - 1, index}
        layers.append(layer)
    if not heads:
        raise UserError("there is no [yolo] section, so this is not a detector.")
    return layers
