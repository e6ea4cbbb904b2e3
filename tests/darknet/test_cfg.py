"""Reading cfg, weights and names files."""

import numpy as np
import pytest
import torch

from tests.inference.models import COLOUR_CFG, COLOURS, colour_model, raw_outputs, save_checkpoint, write_numbers
from yolov3.errors import UserError
from yolov3.inference.loading import load_model
from yolov3.storage.darknet import CfgNetwork
from yolov3.storage.darknet.reader import read_cfg

NET = "[net]\nwidth=32\nheight=32\n"
HEAD = "[convolutional]\nfilters=6\nactivation=linear\n[yolo]\nanchors=4,4\nclasses=1\n"


def through(layers, x):
    """What the head's convolution receives."""
    network, seen = CfgNetwork([6], 1, NET + layers.replace(" ", "\n") + "\n" + HEAD).eval(), []
    network.output_convs()[0].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    network(x)
    return seen[0][0]


def test_layers_compute_what_darknet_defines():
    x = -torch.arange(1.0, 13).view(1, 3, 2, 2)  # negative, so that zero padding would win a max
    assert through("[maxpool] size=2 stride=1", x)[0].tolist() == [[-1, -2], [-3, -4]]
    assert through("[maxpool] size=2 stride=1", -x)[0].tolist() == [[4, 4], [4, 4]]
    assert through("[maxpool] size=2 stride=2 [upsample]", x)[1].tolist() == [[-5, -5], [-5, -5]]
    both = "[dropout] [shortcut] from=-1 activation=leaky "  # x, then 0.1 * (x + x)
    assert through(both + "[route] layers=-1,0", x)[:, 0, 0].tolist() == pytest.approx([-0.2, -1, -1.8, -1, -5, -9])
    assert through(both + "[route] layers=0,1 groups=3 group_id=2", x)[:, 0, 0].tolist() == pytest.approx([-9, -1.8])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("relie", [-0.02, 14]),
        ("relu", [0, 14]),
        ("relu6", [0, 6]),
        ("logistic", [0.119203, 1]),
        ("tanh", [-0.964028, 1]),
        ("elu", [-0.864665, 14]),
        ("swish", [-0.238406, 14]),
        ("mish", [-0.252501, 14]),
    ],
)
def test_activations(name, expected):
    x = torch.tensor([-1.0, 7]).expand(1, 3, 1, 2)
    found = through(f"[dropout] [shortcut] from=-1 activation={name}", x)
    assert found[0, 0].tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ("[dropout] [avgpool]", r"line 5, \[avgpool\].*not supported"),
        ("[convolutional] dilation=2", r"line 5, \[convolutional\]: dilation=2"),
        ("[convolutional] filter=8", "Did you mean filters"),
        ("[convolutional] activation=plse", "line 5.*activation=plse"),
        ("[convolutional] filters=many", "line 5.*filters=many"),
        ("[convolutional] stride=0", "at least 1"),
        ("[convolutional] size=3", "padding 0"),
        ("[convolutional] filters=4 groups=2", "groups do not divide"),
        ("[dropout] [route] layers=1", "line 6.*before this one"),
        ("[dropout] [maxpool] stride=2 [route] layers=0,1", "differ in size"),
        ("[dropout] [convolutional] filters=4 [shortcut] from=0", "different shapes"),
        ("[maxpool] stride=64", "stride 64"),
        ("[dropout] [yolo] anchors=1,1", r"must follow a \[convolutional\]"),
        ("channels=1", "3-channel"),
        ("<html>", "line 4: expected"),
    ],
)
def test_what_is_not_supported_is_refused_with_its_line(tmp_path, layers, message):
    (tmp_path / "a.cfg").write_text(NET + layers.replace(" ", "\n") + "\n" + HEAD)
    with pytest.raises(UserError, match=f"a.cfg: .*{message}"):
        read_cfg(tmp_path / "a.cfg")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("classes=3", "classes=4", "needs filters=9, not 8"),
        ("num=1", "num=2", "pairs"),
        ("num=1", "mask=1", "mask must pick"),
        ("num=1", "new_coords=1", "new_coords=1 is not supported"),
        ("num=1", "nms_kind=cornersnms", "cornersnms is not supported"),
        ("width=128", "width=100", "multiple of 32"),
    ],
)
def test_inconsistent_heads_are_refused(tmp_path, old, new, message):
    with pytest.raises(UserError, match=message):
        load_model(colour_model(tmp_path, COLOUR_CFG.replace(old, new)))


def test_a_cfg_is_stretched_unless_it_asks_for_a_letterbox(tmp_path):
    assert load_model(colour_model(tmp_path)).spec.preprocessing.resize == "letterbox"
    spec = load_model(colour_model(tmp_path, COLOUR_CFG.replace("letter_box=1", "").replace("ht=128", "ht=64"))).spec
    assert (spec.preprocessing.resize, spec.preprocessing.size) == ("stretch", (64, 128))


def test_files_saved_on_windows_read_the_same(tmp_path):
    path = colour_model(tmp_path)
    expected = load_model(path).spec
    text = COLOUR_CFG.replace("=", " = ").replace("size", "; a note\nsize").replace("\n", " # 注释\r\n")
    path.with_suffix(".cfg").write_bytes(b"\xef\xbb\xbf" + text.encode("gbk"))
    path.with_suffix(".names").write_bytes("red \r\ngreen\r\nblue\r\n\r\n".encode("utf-8-sig"))
    found = load_model(path).spec
    assert (found.heads, found.preprocessing, found.class_names) == (expected.heads, expected.preprocessing, COLOURS)


def test_names_must_fit_and_default_to_numbers(tmp_path):
    path = colour_model(tmp_path, names=["a", "b"])
    with pytest.raises(UserError, match=r"lists 2 names.*has 3 classes"):
        load_model(path)
    path.with_suffix(".names").unlink()
    assert load_model(path).spec.class_names == ("0", "1", "2")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-4], "needs 24,584"),
        (lambda data: data + bytes(4), "needs 24,584"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[:16], "cut short"),
        (lambda data: b"", "not a Darknet weights file"),
        (lambda data: b"<!DOCTYPE html><html>", "not a Darknet weights file"),
        (lambda data: data[:-4] + np.float32("nan").tobytes(), "NaN"),
    ],
)
def test_damaged_weights_are_refused(tmp_path, damage, message):
    path = colour_model(tmp_path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match=message):
        load_model(path)


def test_unofficial_weights_need_their_cfg(tmp_path):
    path = colour_model(tmp_path)
    cfg = path.with_suffix(".cfg").rename(tmp_path / "other.cfg")
    with pytest.raises(UserError, match="--cfg"):
        load_model(path)
    assert load_model(path, cfg).spec.class_names == COLOURS


def test_the_old_header_and_our_checkpoints_keep_the_model(tmp_path):
    path = colour_model(tmp_path)
    model = load_model(path)
    write_numbers(path, np.fromfile(path, "<f4", offset=20), header=(0, 1, 0, 12345))
    for other in (path, save_checkpoint(model, tmp_path / "a.ckpt")):
        assert torch.equal(raw_outputs(load_model(other))[0], raw_outputs(model)[0])
    with pytest.raises(UserError, match="describes its own"):
        load_model(tmp_path / "a.ckpt", names=path.with_suffix(".names"))
