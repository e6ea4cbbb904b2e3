"""Faults that only a GPU would show, caught without one: a whole step runs on fake tensors of another device."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import timm
import torch
from pytorch_lightning.plugins import TorchSyncBatchNorm
from torch._subclasses import fake_tensor

from tests.support import SMALL, settings_for, targets_of
from yolov3 import YoloModule, grid
from yolov3.config.compose import Composer
from yolov3.errors import UserError
from yolov3.hardware import pick_device
from yolov3.loss import YoloLoss
from yolov3.structures import Targets, TrainBatch
from yolov3.training.callbacks.following import FollowTrainer

CHOICES = [f"{group}={name}" for group in ("loss", "neck", "head", "optimizer") for name in Composer().options()[group]]
WAITS = (fake_tensor.DataDependentOutputException, fake_tensor.DynamicOutputShapeException)


@pytest.fixture
def step(monkeypatch):
    """Runs what Lightning calls for one step between two rows of the log: from the batch to the weights' average."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # it does not know the fake device
    monkeypatch.setattr(grid, "_cached_grid", grid.Grid)

    def run(*overrides, device="meta", **parts):
        config = settings_for(*SMALL, "data.root=x", "backbone.units=[0,0,0,0]", *overrides)
        config["backbone"].pop("pretrained"), config["model"].pop("anchors")
        parts = {name: config[name] for name in ("backbone", "neck", "head", "loss", "optimizer")} | parts
        module = YoloModule(["a", "b"], network=config["model"], schedule=None, **parts)
        module.trainer = trainer = SimpleNamespace(world_size=1, precision="32-true", global_step=0, fabric=None)
        vars(trainer).update(accumulate_grad_batches=1, log_every_n_steps=10, is_last_batch=False, should_stop=False)
        vars(trainer).update(train_dataloader=None, current_epoch=0)
        module.average.setup(trainer, module, "fit")
        targets = targets_of([(4, 4, 30, 20, 0), (8, 20, 60, 60, 1)], [])
        with fake_tensor.FakeTensorMode(allow_non_fake_inputs=True):
            for network in (module, module.average.network):
                _move(network, device)
            module._device = torch.device(device)
            images = torch.empty(2, 64, 64, 3, dtype=torch.uint8, device=device)
            batch = TrainBatch(images, Targets(*(field.to(device) for field in targets)), [0, 1])
            trainer.optimizers = [optimizer := module.configure_optimizers()]
            for callback in (module.average, module.monitor):
                callback.on_train_start(trainer, module)
            module.monitor.on_train_batch_start(trainer)
            (loss := module.training_step(batch, 0)).backward()
            module.configure_gradient_clipping(optimizer, 10)
            optimizer.step()
            trainer.global_step = 1
            for callback in (module.average, module.monitor):
                callback.on_train_batch_end(trainer, module, {"loss": loss.detach()}, batch, 0)
        return loss, optimizer

    return run


def _move(network, device):
    """As `to` would, which cannot swap real tensors for fake ones."""
    for layer in network.modules():
        for name, weight in list(layer.named_parameters(recurse=False)):
            setattr(layer, name, torch.nn.Parameter(torch.empty_like(weight, device=device), weight.requires_grad))
        for name, buffer in list(layer.named_buffers(recurse=False)):
            setattr(layer, name, torch.empty_like(buffer, device=device))


@pytest.mark.parametrize("choice", CHOICES)
def test_a_step_stays_on_its_device_and_never_waits_for_the_host(step, choice):
    loss, optimizer = step(choice)
    assert fake_tensor.is_fake(loss) and loss.device.type == "meta" and optimizer.state


ON_THE_HOST = torch.ones(2, 1)
PLANTED = {
    "a tensor on the host": lambda match: match.over_positives(match.iou * ON_THE_HOST),
    "an index on the host": lambda match: match.objectness.gather(1, ON_THE_HOST.long()).sum(),
    "item": lambda match: match.objectness.sum() / match.won.sum().item(),
    "a branch on a value": lambda match: match.objectness.sum() if match.won.any() else match.iou.sum(),
    "a boolean mask": lambda match: match.objectness[match.positive].sum(),
}


@pytest.mark.parametrize("fault", PLANTED)
def test_a_planted_fault_is_caught(step, fault):
    with pytest.raises(RuntimeError if "host" in fault else WAITS, match="device" if "host" in fault else None):
        step(loss=YoloLoss(terms={"planted": PLANTED[fault]}))


def test_clipping_asks_for_no_kernel_that_mps_lacks(monkeypatch):
    """torch refuses `foreach=True` for tensors outside this list, as it does on Apple's GPUs."""
    for name in ("_has_foreach_support", "_device_has_foreach_support"):
        monkeypatch.setattr(torch.nn.utils.clip_grad, name, lambda *_: False)
    weight, module = torch.nn.Parameter(torch.zeros(4)), SimpleNamespace(monitor=SimpleNamespace())
    weight.grad = torch.ones(4)
    YoloModule.configure_gradient_clipping(module, torch.optim.SGD([weight]), 1)
    assert weight.grad.tolist() == pytest.approx([0.5] * 4)


def test_synced_batchnorm_keeps_timm_s_activations():
    network = timm.create_model("mobilenetv3_small_050", features_only=True).eval()
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.bias.data.fill_(-0.5)
    images, trainer = (
        torch.rand(1, 3, 64, 64),
        SimpleNamespace(strategy=SimpleNamespace(_layer_sync=TorchSyncBatchNorm())),
    )
    expected, layers = network(images)[-1], list(network.modules())
    FollowTrainer().setup(trainer, None, "fit")
    synced = trainer.strategy._layer_sync.apply(network)
    assert not any(isinstance(layer, torch.nn.BatchNorm2d) for layer in synced.modules())
    assert torch.equal(synced(images)[-1], expected)
    assert list(trainer.strategy._layer_sync.revert(synced).modules()) == layers
    assert not torch.allclose(TorchSyncBatchNorm().apply(network)(images)[-1], expected)  # what Lightning would do


def test_a_gpu_that_torch_cannot_use_is_named_with_the_ways_out(monkeypatch):
    def too_old(*_, **__):
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12020).")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", too_old)
    with pytest.raises(UserError, match=r"(?s)too old \(found.*older CUDA.*trainer\.accelerator=cpu"):
        pick_device()
