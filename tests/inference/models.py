"""Models for the tests: one whose answers are known by construction, and seeded ones that exercise every layer."""

import numpy as np
import torch
from PIL import Image

from yolov3.models.build import build_model
from yolov3.models.heads import columns_of
from yolov3.spec import ModelSpec, Preprocessing
from yolov3.storage.checkpoint import checkpoint_contents, write_contents
from yolov3.storage.darknet.official import STOCK_HEADS

COLOURS = ("red", "green", "blue")
COLOUR_CFG = """[net]
width=128
height=128
letter_box=1

[convolutional]
size=32
stride=32
filters=8
activation=linear

[yolo]
anchors=32,32
classes=3
num=1
"""
NARROW = {
    "_target_": "yolov3.models.YOLOv3",
    "backbone": {"_target_": "yolov3.models.Darknet", "units": [1, 1, 2, 2, 1], "width": 0.125},
    "width": 0.125,
}


def write_numbers(path, *arrays, header=(0, 2, 0, 0, 0)):
    path.write_bytes(np.array(header, "<i4").tobytes() + b"".join(np.asarray(a, "<f4").tobytes() for a in arrays))
    return path


def colour_model(folder, cfg=COLOUR_CFG, names=COLOURS):
    """Darknet files for a detector of pure red, green or blue squares that fill a 32-pixel cell of its input."""
    bias, kernel = np.array([0, 0, 0, 0, 50, -10, -10, -10]), np.zeros((8, 3, 32, 32))
    kernel[4] = -40 / 32**2  # a pure colour's channels add up to 1, grey's to 1.5 and white's to 3
    kernel[[5, 6, 7], [0, 1, 2]] = 20 / 32**2
    (folder / "colours.cfg").write_text(cfg)
    (folder / "colours.names").write_text("\n".join(names), encoding="utf-8")
    return write_numbers(folder / "colours.weights", bias, kernel)


def scene(squares, height=128, width=256):
    """White, with squares given as {colour: xyxy}. At the default size, the model's cells are 64 pixels wide."""
    image = np.full((height, width, 3), 255, np.uint8)
    for colour, (left, top, right, bottom) in squares.items():
        image[top:bottom, left:right] = 255 * np.eye(3)[COLOURS.index(colour)]
    return image


def save_scene(path, squares, **size):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(scene(squares, **size)).save(path)
    return path


def seeded_model(architecture=NARROW, names=COLOURS, heads=STOCK_HEADS, size=(64, 96), resize="letterbox", seed=0):
    """Random weights at the scale of trained ones, so that every layer shows in the output."""
    torch.manual_seed(seed)
    preprocessing = Preprocessing(size=size, resize=resize)
    model = build_model(
        ModelSpec(architecture=architecture, class_names=names, heads=heads, preprocessing=preprocessing)
    )
    with torch.no_grad():
        for module in model.network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.weight.uniform_(0.3, 0.7)
                module.bias.uniform_(0.2, 0.6)
        for conv in filter(columns_of, model.network.modules()):
            conv.bias.uniform_(-1, 1)
        blotches = torch.nn.functional.interpolate(torch.rand(8, 3, 12, 12), size, mode="bilinear")
        torch.optim.swa_utils.update_bn([blotches], model.network)
    model.network.eval()
    return model


def save_checkpoint(model, path, validation=None):
    write_contents(checkpoint_contents(model, validation or {}), path)
    return path


def raw_outputs(model, size=(64, 96)):
    images = torch.rand(2, 3, *size, generator=torch.Generator().manual_seed(1))
    with torch.no_grad():
        return model.network.eval()(images)
