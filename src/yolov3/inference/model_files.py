"""Telling model files apart, without opening them."""

from pathlib import Path

from yolov3.errors import UserError
from yolov3.runs import RunFolder

TORCH_SUFFIXES = (".ckpt", ".pth", ".pt")
EXPORT_SUFFIXES = (".onnx", ".xml")
MODEL_SUFFIXES = (*TORCH_SUFFIXES, ".weights", *EXPORT_SUFFIXES)
SHIPPED = "@voc07"  # the model that comes with the package
SHIPPED_FILE = Path(__file__).parents[1] / "weights/voc07.ckpt"


def is_shipped(path: Path) -> bool:
    """Its name needs no @, unless a model of the user's own has that name."""
    if str(path) != SHIPPED.removeprefix("@"):
        return str(path) == SHIPPED
    return not path.is_file() and not (path.is_dir() and _models_in(path))


def model_file(path: Path) -> Path:
    """A file as it is. A run folder stands for its best or else last checkpoint, any other for its one model."""
    if is_shipped(path):
        return SHIPPED_FILE
    if path.is_dir():
        if len(found := _models_in(path)) != 1:
            raise UserError(f"{path} holds {len(found)} models. Name one file ({', '.join(MODEL_SUFFIXES)}).")
        return found[0]
    if not path.is_file():
        raise UserError(f"{path}: no such file.")
    return path


def _models_in(folder: Path) -> list[Path]:
    saved = [file for file in (RunFolder(folder).best, RunFolder(folder).last) if file.is_file()]
    return saved[:1] or [file for file in folder.iterdir() if file.suffix in MODEL_SUFFIXES]


def model_inputs(path: Path, cfg: Path | None, names: Path | None) -> list[Path]:
    """Every file that opening the model may read."""
    path = model_file(path)
    companions = {".ckpt": (), ".onnx": (), ".xml": (".bin",)}.get(path.suffix.lower(), (".cfg", ".names"))
    return [path, *filter(None, (cfg, names)), *map(path.with_suffix, companions)]


def refuse_darknet_options(path: Path, cfg: Path | None, names: Path | None) -> None:
    if cfg or names:
        raise UserError(f"{path} describes its own network and classes. A cfg and names are for .weights and .pth.")
