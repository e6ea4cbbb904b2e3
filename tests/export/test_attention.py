"""Necks that use torch's attention layers export for any input size."""

from functools import partial

import pytest
import torch
from torch import nn

from yolov3 import YoloModule
from yolov3.errors import UserError
from yolov3.export.formats import write_onnx
from yolov3.export.verify import difference, reopen
from yolov3.models import FPN, Darknet


class Attending(FPN):
    def __init__(self, inputs, channels, blocks, kind):
        super().__init__(inputs, channels, blocks)
        self.kind, width = kind, inputs[0]
        self.attend = nn.MultiheadAttention(width, 4, batch_first=kind == "batch first")
        self.encode = nn.TransformerEncoderLayer(width, 4, width, batch_first=True)
        nn.init.normal_(self.attend.in_proj_bias)

    def forward(self, maps):
        x = 100 * maps[0]  # fresh weights give faint maps, which any attention would leave alike
        tokens = x.flatten(2).transpose(1, 2)
        if self.kind == "encoder":
            tokens = self.encode(tokens)
        elif self.kind == "batch first":
            tokens = self.attend(tokens, tokens, tokens)[0]
        elif self.kind == "length first":
            tokens = self.attend(*[tokens.transpose(0, 1)] * 3, need_weights=False)[0].transpose(0, 1)
        else:  # a Python number, which a trace keeps
            tokens = tokens.reshape(len(x), int(tokens.shape[1]), -1)
        return super().forward([x + 100 * tokens.transpose(1, 2).reshape(x.shape), *maps[1:]])


def exported_difference(kind, path):
    torch.manual_seed(0)
    model = YoloModule(["a"], backbone=Darknet([0, 0, 0, 0], width=0.06), neck=partial(Attending, kind=kind)).model
    write_onnx(model, path, None, None)
    return difference(model, reopen(path))


@pytest.mark.parametrize("kind", ["batch first", "length first", "encoder"])
def test_the_export_agrees_at_another_size(kind, tmp_path):
    assert exported_difference(kind, tmp_path / "m.onnx").probability < 1e-5


def test_a_layer_of_one_size_is_named_as_the_cause(tmp_path):
    with pytest.raises(UserError, match="only one input size"):
        exported_difference("fixed", tmp_path / "m.onnx")


class Spectral(FPN):
    def forward(self, maps):
        return super().forward([torch.fft.fft2(maps[0]).real, *maps[1:]])


def test_a_layer_that_onnx_lacks_is_named_and_nothing_else_is_printed(tmp_path, capfd):
    model = YoloModule(["a"], backbone=Darknet([0, 0, 0, 0], width=0.06), neck=Spectral).model
    with pytest.raises(UserError, match=r"cannot express .*fft"):
        write_onnx(model, tmp_path / "m.onnx", None, None)
    assert capfd.readouterr() == ("", "") and not list(tmp_path.iterdir())
