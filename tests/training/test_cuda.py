"""These need a GPU. `make gpu` runs them with the GPU benchmark."""

import json
from functools import partial

import pytest
import torch

from tests.support import HEADS, finish, settings_for, start_training, targets_of
from tests.training.faults import callback
from yolov3.components import make
from yolov3.errors import UserError
from yolov3.runs import RunFolder
from yolov3.stopping import Interrupted
from yolov3.structures import Targets

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("preset", ["classic", "darknet", "modern"])
def test_the_loss_equals_the_cpu_s_and_never_waits_for_the_gpu(preset):
    torch.manual_seed(0)
    loss = partial(make(settings_for(f"loss={preset}")["loss"]), heads=HEADS)
    maps = [torch.randn(2, 24, 96 // head.stride, 128 // head.stride) for head in HEADS]
    targets = targets_of([(10, 10, 70, 55, 0), (11, 11, 71, 55, 1), (100, 4, 112, 18, 2)], [])
    on_gpu = [m.cuda().requires_grad_() for m in maps], Targets(*(field.cuda() for field in targets))
    loss(*on_gpu)  # builds the grid
    torch.cuda.set_sync_debug_mode("error")
    try:
        output = loss(*on_gpu)
        output.total.backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    torch.testing.assert_close(output.terms, loss(maps, targets).terms, check_device=False, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("precision", "optimizer"), [("auto", "muon"), ("fp16", "adamw"), ("fp32", "sgd")])
def test_a_run_learns_across_an_interruption_and_eval_repeats_its_score(
    small, prepare, train, cli, precision, optimizer
):
    choices = ["trainer.accelerator=cuda", f"trainer.precision={precision}", f"optimizer={optimizer}", "data.workers=2"]
    folder = prepare(*small, *choices, "trainer.max_epochs=20", *callback("Terminate", step=9))
    with pytest.raises(Interrupted):
        train(folder)
    summary = train(folder).read_summary()
    assert summary["val/ap50"] > 0
    assert json.loads(cli("eval", folder.last, "--json").out)["ap"] == pytest.approx(summary["val/ap"], abs=1e-3)


def test_a_bad_loss_is_traced_to_its_step_though_it_is_read_later(small, train):
    with pytest.raises(UserError, match="not finite at step 2, in: cls"):
        train(*small, "trainer.accelerator=cuda", "loss=darknet", *callback("PoisonClasses", step=2))


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus_train_with_synced_batchnorm(small, tmp_path):
    choices = ["trainer.accelerator=cuda", "trainer.devices=2", "trainer.sync_batchnorm=true"]
    finish(start_training(*small, *choices, f"output_dir={tmp_path}"))
    assert RunFolder(tmp_path).read_summary()["hardware/processes"] == 2
