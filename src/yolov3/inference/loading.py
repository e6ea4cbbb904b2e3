"""Loading the model files that hold a PyTorch network."""

from pathlib import Path

from torch import nn

from yolov3.data.formats.text import decoding
from yolov3.errors import UserError
from yolov3.inference.model_files import EXPORT_SUFFIXES, TORCH_SUFFIXES, model_file, refuse_darknet_options
from yolov3.models import Backbone, Darknet, TinyDarknet
from yolov3.models.blocks import Normalise
from yolov3.models.build import Model
from yolov3.storage.checkpoint import Checkpoint, checkpoint_from, read_contents
from yolov3.storage.darknet.reader import backbone_numbers, read_darknet
from yolov3.storage.darknet.translate import translate
from yolov3.storage.darknet.weights import count, fill, stored_tensors
from yolov3.storage.pth import StateDict, model_from_pth


def load_trainable(
    path: Path, cfg: Path | None = None, names: Path | None = None, trust: bool = False, encoding: str | None = None
) -> Checkpoint:
    """`encoding` is that of the file of names."""
    path = model_file(path)
    suffix = path.suffix.lower()
    if suffix in EXPORT_SUFFIXES:
        raise UserError(f"{path} is an export, which can only be run. Use the model that it was made from.")
    if suffix == ".cfg":
        raise UserError(f"{path} holds no weights. Name the .weights file, with --cfg if its stem differs.")
    if suffix not in TORCH_SUFFIXES:  # Darknet's files also end in .backup, .74 and so on
        with decoding(encoding):
            return Checkpoint(read_darknet(path, cfg, names), {})
    contents = read_contents(path)
    if not isinstance(contents, dict) or "format_version" not in contents:
        with decoding(encoding):
            return Checkpoint(model_from_pth(contents, path, cfg, names), {})
    refuse_darknet_options(path, cfg, names)
    return checkpoint_from(contents, path, trust)


def load_model(path: Path | str, cfg: Path | None = None, names: Path | None = None, trust: bool = False) -> Model:
    """One of our checkpoints, Darknet .weights, or a BobLiu20 or bubbliiiing .pth."""
    return load_trainable(Path(path).expanduser(), cfg, names, trust).model


def load_backbone_file(backbone: Backbone, path: Path) -> None:
    """Fill `backbone` from a file like darknet53.conv.74, or from a BobLiu20 or bubbliiiing .pth, whole or not."""
    if not isinstance(backbone, Darknet | TinyDarknet):
        raise UserError(f"{path} can fill only a Darknet backbone, not a {type(backbone).__name__}.")
    if any(
        isinstance(layer, Normalise) or (isinstance(layer, nn.LeakyReLU) and layer.negative_slope != 0.1)
        for layer in backbone.modules()
    ):
        raise UserError(
            f"{path} was trained with LeakyReLU(0.1) on plain 0..1 input. "
            "Add: ++backbone.slope=0.1 ++backbone.normalise=null"
        )
    tensors = stored_tensors(translate(backbone).convolutions)
    if path.suffix.lower() in TORCH_SUFFIXES:
        state = StateDict(read_contents(path), path)
        state.copy(state.backbone(), tensors)
    else:
        fill(tensors, backbone_numbers(path, count(tensors)))
