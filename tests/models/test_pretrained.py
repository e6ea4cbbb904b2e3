"""ImageNet weights, served from a hub cache that holds randomly initialised timm models."""

import socket

import huggingface_hub
import pytest
import timm
import torch
from safetensors.torch import save_file

from tests.support import settings_for
from yolov3 import DetectionData
from yolov3.data.shapes import write_shapes
from yolov3.errors import UserError
from yolov3.runs import RunFolder
from yolov3.storage.checkpoint import checkpoint_contents, checkpoint_from
from yolov3.training.start import starting_point


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Builds a run's starting model, with an empty cache and a hub that refuses connections."""
    write_shapes(tmp_path / "data", {"train": 4})
    data = DetectionData(tmp_path / "data", val="train")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}/weights"
        monkeypatch.setattr(huggingface_hub, "hf_hub_url", lambda *_: address)
        yield (
            lambda *overrides: (
                starting_point(settings_for("experiment=voc416", *overrides), data, RunFolder(tmp_path)).model
            )
        )


def publish(name, cache):
    torch.manual_seed(0)
    model = timm.create_model(name).eval()
    for tensor in model.state_dict().values():
        if tensor.ndim == 1:  # or every BatchNorm would be the same, and a mix-up would not show
            tensor.uniform_(0.5, 1)
    repository = cache / f"models--timm--{name}"
    for folder in ("refs", "snapshots/0"):
        (repository / folder).mkdir(parents=True)
    (repository / "refs/main").write_text("0")
    save_file(model.state_dict(), repository / "snapshots/0/model.safetensors")
    return model


@pytest.mark.parametrize(
    ("name", "overrides"), [("darknet53.c2ns_in1k", []), ("resnet18.a1_in1k", ["backbone=timm/resnet18.a1_in1k"])]
)
def test_the_backbone_computes_what_timm_s_model_does(start, tmp_path, name, overrides):
    theirs = publish(name, tmp_path)
    reloaded = checkpoint_from(checkpoint_contents(start("model.width=0.06", *overrides), {}), tmp_path).model
    image = torch.rand(1, 3, 64, 96, generator=torch.Generator().manual_seed(0))
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    with torch.no_grad():
        ours, expected = reloaded.network.backbone.eval()(image)[-1], theirs.forward_features((image - mean) / std)
    assert (ours - expected).norm() < 1e-5 * expected.norm()


def test_weights_that_cannot_be_had_stop_the_run_with_the_fix(start):
    with pytest.raises(UserError, match=r"(?s)could not be downloaded.*backbone\.pretrained=null"):
        start()


def test_weights_that_do_not_fit_are_refused(start):
    with pytest.raises(UserError, match=r"backbone\.pretrained=null"):
        start("backbone=darknet21")


@pytest.mark.parametrize(
    ("name", "message"), [("resnet81", "Did you mean resnet"), ("vit_tiny_patch16_224", "strides")]
)
def test_a_timm_name_that_cannot_serve_is_explained(start, name, message):
    with pytest.raises(UserError, match=message):
        start(f"backbone=timm/{name}", "backbone.pretrained=null")
