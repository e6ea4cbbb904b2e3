"""Every kind of image that `Detector` takes, as one kind of array."""

import sys
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union

import numpy as np
from PIL import Image

from yolov3.errors import UserError
from yolov3.images import DEFAULT_TONES, array_to_rgb, pillow_to_rgb, read_image
from yolov3.spec import Tones

if TYPE_CHECKING:
    from torch import Tensor

FilePath = str | PathLike[str]
Picture = Union[FilePath, np.ndarray, Image.Image, "Tensor"]


def as_rgb(picture: Picture, tones: Tones = DEFAULT_TONES) -> np.ndarray:
    """[height, width, 3] uint8. Arrays are channels-last and tensors channels-first, unless their shape says not."""
    if isinstance(picture, str | PathLike):
        return read_image(Path(picture).expanduser(), tones=tones)
    if isinstance(picture, Image.Image):
        return pillow_to_rgb(picture, tones)
    torch = sys.modules.get("torch")  # whoever has a tensor has imported it
    if is_tensor := torch is not None and isinstance(picture, torch.Tensor):
        tensor: Any = picture
        picture = (tensor.float() if tensor.is_floating_point() else tensor).numpy(force=True)
    if not isinstance(picture, np.ndarray):
        raise UserError(f"A {type(picture).__name__} is not an image. Pass a path, an array, a tensor or a PIL image.")
    array = picture[..., None] if picture.ndim == 2 else picture
    if picture.ndim == 3 and array.shape[0] in (1, 3, 4) and (is_tensor or array.shape[2] not in (1, 3, 4)):
        array = array.transpose(1, 2, 0)
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4) or not array.size:
        raise UserError(f"An image has a height, a width and 1, 3 or 4 channels, not the shape {picture.shape}.")
    return array_to_rgb(array, tones)
