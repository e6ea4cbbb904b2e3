"""Any network as Darknet's list of layers. That gives both a cfg and the order of a .weights file."""

import operator
from typing import Any, NamedTuple, NoReturn

import torch
from torch import fx, nn
from torch.nn import functional as F

from yolov3.errors import UserError
from yolov3.models.blocks import MaxPool, Normalise
from yolov3.storage.darknet.cfg import Section, parse_cfg
from yolov3.storage.darknet.layers import ACTIVATIONS
from yolov3.storage.darknet.network import CfgNetwork, with_head_channels
from yolov3.storage.darknet.weights import Convolution


class Translation(NamedTuple):
    sections: list[Section]  # with a [yolo] after each output, its anchors and classes still to be set
    convolutions: list[Convolution]


def translate(network: nn.Module) -> Translation:
    if isinstance(network, CfgNetwork):
        widths = [conv.out_channels for conv in network.output_convs()]
        blocks = [list(layer) for layer in network.layers if isinstance(layer, nn.Sequential)]
        return Translation(
            with_head_channels(parse_cfg(network.cfg)[1], widths),
            [Convolution(conv, norm if isinstance(norm, nn.BatchNorm2d) else None) for conv, norm, _ in blocks],  # type: ignore[arg-type]
        )
    try:
        nodes = list(_Tracer().trace(network).nodes)
    except Exception as error:  # tracing runs the network's own code, which may fail in any way
        _refuse(f"its forward pass is not a fixed list of layers ({error})")
    writer = _Writer(network, image=nodes[0])
    for output in nodes[-1].args[0]:  # Darknet finishes one head before it starts on the next
        needed = {output}
        for node in reversed(nodes):
            if node in needed:
                needed.update(node.all_input_nodes)
        for node in nodes:
            if node in needed and node not in writer.layer_of:
                writer.add(node)
        writer.append(Section("yolo"), reading=output)
    return Translation(writer.sections, writer.convolutions)


def _refuse(reason: str) -> NoReturn:
    raise UserError(f"Darknet cannot express this model: {reason}. ONNX and OpenVINO can.")


class _Tracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return isinstance(m, MaxPool | Normalise) or super().is_leaf_module(m, module_qualified_name)


class _Writer:
    """Turns traced operations into sections, one at a time."""

    def __init__(self, network: nn.Module, image: fx.Node) -> None:
        self.network = network
        self.sections: list[Section] = []
        self.convolutions: list[Convolution] = []
        self.layer_of = {image: -1}  # which section's output each operation's result is

    def add(self, node: fx.Node) -> None:
        inputs: Any = node.args
        if node.op == "call_module":
            added = self.add_module(self.network.get_submodule(str(node.target)), inputs[0])
        else:
            added = self.add_function(node.target, inputs, node.kwargs)
        if not added:
            what = self.network.get_submodule(str(node.target)) if node.op == "call_module" else "operation"
            owner = next(reversed(node.meta.get("nn_module_stack", {}).values()), None)
            inside = f" of a {owner[1].__name__}" if owner and node.op != "call_module" else ""
            _refuse(f"it has no layer for {node.name} ({what}{inside})")
        aliased = node.op == "call_module" and _is_identity(self.network.get_submodule(str(node.target)))
        self.layer_of[node] = self.layer_of[inputs[0]] if aliased else len(self.sections) - 1

    def add_function(self, function: Any, inputs: Any, options: dict[str, Any]) -> bool:
        if function is operator.add and all(self.layer_of.get(term, -1) >= 0 for term in inputs):
            earlier, later = sorted(inputs, key=self.layer_of.__getitem__)
            self.append(Section("shortcut"), later)
            self.sections[-1].set(**{"from": self.layer_of[earlier] - (len(self.sections) - 1)}, activation="linear")
        elif function is torch.cat and options.get("dim", inputs[-1]) == 1:
            self.sections.append(Section("route").set(layers=[self.layer_of[part] for part in inputs[0]]))
        elif function is F.interpolate and (options["mode"], options["scale_factor"]) == ("nearest", 2):
            self.append(Section("upsample").set(stride=2), inputs[0])
        else:
            return False
        return True

    def add_module(self, module: nn.Module, source: fx.Node) -> bool:
        if isinstance(module, Normalise):
            module = _as_convolution(module)
        if type(module) is nn.Conv2d and _is_plain(module):
            section = Section("convolutional").set(filters=module.out_channels, size=module.kernel_size[0], pad=1)
            self.append(section.set(stride=module.stride[0], groups=module.groups, activation="linear"), source)
            self.convolutions.append(Convolution(module, None))
        elif type(module) is nn.BatchNorm2d and module.affine and module.eps == 1e-5:
            if not self.can_extend(source, "convolutional"):
                return False
            conv, norm = self.convolutions[-1]
            self.sections[-1].set(batch_normalize=1)
            self.convolutions[-1] = Convolution(conv, module)
            return conv.bias is None and norm is None
        elif isinstance(module, MaxPool):
            self.append(Section("maxpool").set(size=module.size, stride=module.stride), source)
        elif type(module) is nn.MaxPool2d and (module.kernel_size, module.padding, module.ceil_mode) == (3, 1, False):
            self.append(Section("maxpool").set(size=3, stride=module.stride), source)
        elif not _is_identity(module):
            name = _activation_name(module)
            if not name or not self.can_extend(source, "convolutional", "shortcut"):
                return False
            self.sections[-1].set(activation=name)
        return True

    def append(self, section: Section, reading: fx.Node) -> None:
        """A layer reads the one before it, so any other input takes a [route]."""
        if self.layer_of[reading] != len(self.sections) - 1:
            if self.layer_of[reading] < 0:
                _refuse("only its first layer can read the image")
            self.sections.append(Section("route").set(layers=self.layer_of[reading]))
        self.sections.append(section)

    def can_extend(self, source: fx.Node, *kinds: str) -> bool:
        """Whether `source` is the last section's output, still linear, and wanted by nothing else."""
        last = len(self.sections) - 1
        private = all(len(node.users) == 1 for node, layer in self.layer_of.items() if layer == last)
        if not private or last < 0 or self.layer_of[source] != last:
            return False
        return self.sections[last].kind in kinds and self.sections[last].options["activation"] == "linear"


def _is_identity(module: nn.Module) -> bool:
    return isinstance(module, nn.Identity | nn.Dropout | nn.Dropout2d)


def _is_plain(conv: nn.Conv2d) -> bool:
    size, stride = conv.kernel_size[0], conv.stride[0]
    geometry = (conv.kernel_size, conv.stride, conv.padding, conv.dilation, conv.padding_mode)
    return geometry == ((size, size), (stride, stride), (size // 2, size // 2), (1, 1), "zeros")


def _activation_name(module: nn.Module) -> str | None:
    def signature(activation: nn.Module) -> tuple[object, ...]:
        return type(activation), getattr(activation, "negative_slope", None), getattr(activation, "alpha", None)

    return next((name for name, make in ACTIVATIONS.items() if signature(make()) == signature(module)), None)


def _as_convolution(normalise: Normalise) -> nn.Conv2d:
    """A 1x1 layer of its own: folded into the next convolution, it would change what the zero padding means."""
    conv = nn.Conv2d(3, 3, 1)
    conv.weight = nn.Parameter(torch.diag(1 / normalise.std.flatten()).view(3, 3, 1, 1))
    conv.bias = nn.Parameter((-normalise.mean / normalise.std).flatten())
    return conv
