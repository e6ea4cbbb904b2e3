"""Telling model files apart, without opening them."""

from pathlib import Path

from yolov3.errors import UserError
from yolov3.runs import RunFolder

TORCH_SUFFIXES = (".ckpt", ".pth", ".pt")
EXPORT_SUFFIXES = (".onnx", ".xml")
MODEL_SUFFIXES = (*TORCH_SUFFIXES, ".weights", *EXPORT_SUFFIXES)


def model_file(path: Path) -> Path:
    """A file as it is. A run folder stands for its best or else last checkpoint, any other for its one model."""
    if path.is_dir():
        saved = [file for file in (RunFolder(path).best, RunFolder(path).last) if file.is_file()]
        found = saved[:1] or [f for f in path.iterdir() if f.suffix in MODEL_SUFFIXES]
        if len(found) != 1:
            raise UserError(f"{path} holds {len(found)} models. Name one file ({', '.join(MODEL_SUFFIXES)}).")
        return found[0]
    if not path.is_file():
        raise UserError(f"{path}: no such file.")
    return path


def model_inputs(path: Path, cfg: Path | None, names: Path | None) -> list[Path]:
    """Every file that opening the model may read."""
    path = model_file(path)
    companions = {".ckpt": (), ".onnx": (), ".xml": (".bin",)}.get(path.suffix.lower(), (".cfg", ".names"))
    return [path, *filter(None, (cfg, names)), *map(path.with_suffix, companions)]


def refuse_darknet_options(path: Path, cfg: Path | None, names: Path | None) -> None:
    if cfg or names:
        raise UserError(f"{path} describes its own network and classes. A cfg and names are for .weights and .pth.")
