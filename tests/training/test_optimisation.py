import copy
import math
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from tests.support import settings_for
from yolov3.components import make
from yolov3.models import Darknet, YOLOv3
from yolov3.training import Muon
from yolov3.training.callbacks.average import WeightAverage
from yolov3.training.optimizers import build_optimizer
from yolov3.training.orthogonalise import orthogonalise
from yolov3.training.start import Start


def small_network():
    torch.manual_seed(0)
    return YOLOv3([18] * 3, Darknet([0, 0, 1, 1, 1], width=0.06), width=0.06).to(memory_format=torch.channels_last)


def module_arguments(*overrides, refining=False):
    model = SimpleNamespace(spec=SimpleNamespace(class_names=()))
    return Start(model, refining).module_arguments(settings_for(*overrides))


def optimizer_for(network, *overrides, processes=1, refining=False, device="cpu"):
    module = nn.ModuleDict({"network": network})
    module.trainer, module.device = SimpleNamespace(world_size=processes, precision="32-true"), torch.device(device)
    return build_optimizer(module, refining, **module_arguments(*overrides, refining=refining)["optimizer"])


def groups_by_name(network, *overrides, **options):
    optimizer = optimizer_for(network, *overrides, **options)
    groups = {parameter: group for group in optimizer.param_groups for parameter in group["params"]}
    return {name: groups[parameter] for name, parameter in network.named_parameters()}


@pytest.mark.parametrize("name", ["sgd", "adamw", "muon"])
def test_only_kernels_decay(name):
    for parameter, group in groups_by_name(small_network(), f"optimizer={name}").items():
        assert (group["weight_decay"] == 0) == (".norm." in parameter or parameter.endswith("bias")), parameter


@pytest.mark.parametrize("name", ["sgd", "adamw", "muon"])
def test_lr_governs_every_parameter(name):
    low, high = (groups_by_name(small_network(), f"optimizer={name}", f"optimizer.lr={lr}") for lr in (1e-4, 1e-2))
    assert all(high[parameter]["lr"] == pytest.approx(100 * low[parameter]["lr"]) for parameter in low)


def test_the_classic_recipe_has_its_two_rates():
    for parameter, group in groups_by_name(small_network(), "experiment=voc416_classic").items():
        assert group["lr"] == pytest.approx(1e-3 if parameter.startswith("backbone") else 1e-2)


@pytest.mark.parametrize(
    ("overrides", "refining", "share"),
    [
        (["weights=null"], False, 1),
        ([], False, 0.1),
        (["backbone=timm/resnet18"], False, 0.1),
        (["weights=model.ckpt"], False, 0.1),
        (["weights=model.ckpt"], True, 0.1),
        (["weights=model.ckpt", "optimizer.backbone_lr_factor=0.3"], False, 0.3),
    ],
)
def test_the_backbone_s_rate_suits_the_start(overrides, refining, share):
    groups = groups_by_name(small_network(), "experiment=fast", "data.root=x", *overrides, refining=refining)
    rates = {group["part"]: group["lr"] for group in groups.values() if group["kind"] == "hidden"}
    assert rates["backbone"] == pytest.approx(share * rates["rest"])


@pytest.mark.parametrize(
    ("overrides", "rate"),
    [(["optimizer=sgd"], 1e-3), (["optimizer=adamw"], 6e-3), (["optimizer=sgd", "optimizer.scale_lr=false"], 2.5e-4)],
)
def test_the_rate_at_four_processes(overrides, rate):
    assert groups_by_name(small_network(), *overrides, processes=4)["heads.0.1.weight"]["lr"] == pytest.approx(rate)


@pytest.mark.parametrize("name", ["sgd", "adamw", "muon"])
def test_fused_steps_on_channels_last_kernels_equal_plain_ones(name):
    fast = small_network()
    plain = copy.deepcopy(fast).to(memory_format=torch.contiguous_format)
    for network in (fast, plain):
        optimizer = optimizer_for(network, f"optimizer={name}", device="cpu" if network is fast else "meta")
        assert bool(optimizer.defaults["fused"]) == (network is fast)
        generator = torch.Generator().manual_seed(0)
        for _ in range(3):
            for parameter in network.parameters():
                parameter.grad = torch.empty_like(parameter).copy_(torch.randn(parameter.shape, generator=generator))
            optimizer.step()
    torch.testing.assert_close(fast.state_dict(), plain.state_dict(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("shape", [(16, 72), (72, 16), (32, 40)])
def test_orthogonalising_keeps_the_directions_and_evens_their_strength(shape):
    matrices = torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))
    u, _, v = torch.linalg.svd(matrices, full_matrices=False)
    core = u.mT @ orthogonalise(matrices).float() @ v.mT
    strengths = core.diagonal(dim1=1, dim2=2)
    assert strengths.min() > 0.6 and strengths.max() < 1.25 and (core - strengths.diag_embed()).abs().max() < 0.1


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_muon_moves_a_matrix_as_torch_s_muon_does(shape):
    generator = torch.Generator().manual_seed(0)
    start = torch.randn(shape, generator=generator)
    ours, theirs = nn.Parameter(start.clone()), nn.Parameter(start.clone())
    optimizers = [
        Muon([{"params": [ours], "kind": "hidden"}], lr=0.02, momentum=0.9, weight_decay=0.05),
        torch.optim.Muon([theirs], lr=0.02, momentum=0.9, weight_decay=0.05),
    ]
    for _ in range(4):
        ours.grad = torch.randn(shape, generator=generator)
        theirs.grad = ours.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours - theirs).norm() < 0.05 * (theirs - start).norm()  # theirs works in bf16


def factors(*overrides, steps=1000):
    optimizer = torch.optim.SGD([nn.Parameter(torch.zeros(1))], lr=1)
    schedule = make(settings_for(*overrides)["schedule"], optimizer=optimizer, total_steps=steps, steps_per_epoch=10)
    return [schedule.lr_lambdas[0](step) for step in range(steps)]


def test_the_schedules():
    cosine, step = factors("schedule=cosine"), factors("schedule=step")
    assert cosine[:40] == pytest.approx([n / 40 for n in range(1, 41)])
    assert cosine[40:] == pytest.approx([(1 + math.cos(math.pi * n / 960)) / 2 for n in range(960)])
    assert [step[n] for n in (0, 199, 200, 399, 400)] == pytest.approx([1, 1, 0.1, 0.1, 0.01])
    linear = factors("schedule=linear", "schedule.hold=0.5", "schedule.final_factor=0.2")
    assert [linear[n] for n in (100, 500, 750)] == pytest.approx([1, 1, 0.6])


@pytest.mark.parametrize(
    ("overrides", "rate", "frozen", "stride"),
    [
        ([], 0.012, 0, "auto"),
        (["weights=null"], 0.04, 0, 0),
        (["backbone=timm/resnet18"], 0.012, "auto", 8),
        (["backbone=timm/resnet18", "backbone.pretrained=null"], 0.04, 0, 0),
        (["backbone=timm/resnet18", "freeze_backbone_epochs=0", "freeze_to_stride=0", "optimizer.lr=0.1"], 0.1, 0, 0),
        (["weights=model.ckpt"], 0.012, 0, "auto"),
    ],
)
def test_the_fast_recipe_suits_itself_to_the_start(overrides, rate, frozen, stride):
    arguments = module_arguments("data.root=x", *overrides)
    assert arguments["optimizer"]["lr"] == rate
    assert (arguments["freeze_backbone_epochs"], arguments["freeze_to_stride"]) == (frozen, stride)


@pytest.mark.parametrize("steps", [1, 2, 8])
def test_a_very_short_run_still_reaches_the_full_rate(steps):
    assert max(factors("schedule=cosine", steps=steps)) > 0.6


@pytest.mark.parametrize("steps", [1, 10, 1000])
def test_the_average_trails_the_weights_by_a_tenth_of_the_run_however_short(steps):
    live = nn.BatchNorm2d(1)
    live.weight.data.fill_(-1e6)
    average, module, trainer = WeightAverage(0.9998), SimpleNamespace(network=live), SimpleNamespace(global_step=0)
    average.setup(trainer, module, "fit")
    average.on_train_start(trainer, module)
    for step in range(1, steps + 1):
        live.weight.data.fill_(step), live.running_mean.fill_(step)
        trainer.global_step = step
        average.on_train_batch_end(trainer)
    for tensor in (average.network.weight, average.network.running_mean):
        assert float(tensor) == pytest.approx(1 + 0.9 * (steps - 1), rel=1e-4)
