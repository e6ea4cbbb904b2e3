"""`YoloModule` and `DetectionData` as ordinary Lightning objects, under a plain Trainer."""

import copy
from functools import partial

import pytest
import pytorch_lightning as pl
import torch
import yaml
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger
from pytorch_lightning.tuner import Tuner

from tests.support import SMALL, read_rows
from yolov3 import DetectionData, Detector, YoloModule, build
from yolov3.errors import UserError
from yolov3.loss import BestPredictions, YoloLoss
from yolov3.models import PAN, Darknet, DecoupledHead, YOLOv3
from yolov3.runs import RunFolder

ANCHORS = [(side, side) for side in range(8, 35, 3)]


@pytest.fixture
def data(scenes):
    return DetectionData(scenes, train="train", val="five", test="three", image_size=64, batch_size=8)


def small_module(data, kind=YoloModule, **parts):
    torch.manual_seed(0)
    network = partial(YOLOv3, width=0.06, blocks=[1, 1, 1])
    backbone = Darknet([0, 0, 0, 0, 0], width=0.06)
    return kind(data.class_names, **{"backbone": backbone, "network": network, "anchors": ANCHORS} | parts)


@pytest.fixture
def plain(tmp_path):
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "num_sanity_val_steps": 0}
    return partial(pl.Trainer, accelerator="cpu", default_root_dir=tmp_path, logger=False, **quiet)


class Rates(pl.Callback):
    def __init__(self):
        self.seen = []

    def on_train_batch_start(self, trainer, *_):
        self.seen.append(trainer.optimizers[0].param_groups[-1]["lr"])


def test_fit_validate_test_predict_and_load(data, plain, tmp_path):
    loss = YoloLoss(BestPredictions(top_k=4), lambda_xy=2.5, scale_x_y=2)
    module, logger = small_module(data, loss=loss, neck=PAN, head=partial(DecoupledHead, depth=2)), CSVLogger(tmp_path)
    trainer = plain(max_epochs=3, logger=logger, log_every_n_steps=2, callbacks=[ModelCheckpoint(monitor="val/loss")])
    trainer.fit(module, data)
    rows = read_rows(tmp_path / "lightning_logs/version_0/metrics.csv")
    assert sum(bool(row["train/loss"]) for row in rows) == 6 and sum(bool(row["val/ap"]) for row in rows) == 3
    logged = yaml.safe_load((tmp_path / "lightning_logs/version_0/hparams.yaml").read_text())
    assert (logged["loss"]["lambda_xy"], logged["architecture"]["head"]["depth"]) == (2.5, 2)

    (scores,) = trainer.validate(module, data, verbose=False)
    assert scores["val/loss"] == float([row for row in rows if row["val/loss"]][-1]["val/loss"]) and "val/ap" in scores
    assert trainer.test(module, data, verbose=False)[0].keys() >= {"test/ap", "test/loss"}
    ((first, *others),) = trainer.predict(module, data)
    assert len(others) == 2 and first.path.parent.name == "three" and len(first.xyxy)

    saved = trainer.checkpoint_callback.best_model_path
    loaded = YoloModule.load_from_checkpoint(saved)
    assert (loaded.loss.assigner.top_k, loaded.loss.terms["xy"][0]) == (4, 2.5)
    assert plain().validate(loaded, data, verbose=False)[0]["val/loss"] == scores["val/loss"]
    found = Detector.load(saved, conf=0.001, precision="fp32")(first.path)
    torch.testing.assert_close(found.scores[:5], first.scores[:5], rtol=1e-3, atol=0)


def test_validate_scores_the_weights_that_the_module_has_now(data, plain):
    module, trainer = small_module(data), plain(max_epochs=1)
    trainer.fit(module, data)
    before = trainer.validate(module, data, verbose=False)[0]["val/loss"]
    module.network.heads[0][1].bias.data += 5
    assert trainer.validate(module, data, verbose=False)[0]["val/loss"] > 1.5 * before


@pytest.mark.parametrize("length", [{"max_epochs": 4}, {"max_steps": 12}, {"max_epochs": 6, "limit_train_batches": 2}])
def test_the_schedule_follows_the_trainer_s_length(data, plain, length):
    plain(**length, limit_val_batches=0, callbacks=[rates := Rates()]).fit(small_module(data), data)
    assert len(rates.seen) == 12 and max(rates.seen) == pytest.approx(3e-3) and 0 < rates.seen[-1] < 1e-4


@pytest.mark.parametrize("algorithm", ["norm", "value"])
def test_the_trainer_s_clipping_holds(data, plain, algorithm):
    module = small_module(data, optimizer=partial(torch.optim.SGD, lr=1), schedule=None)
    before = torch.nn.utils.parameters_to_vector(map(torch.Tensor.contiguous, module.parameters()))
    plain(max_steps=1, gradient_clip_val=0.5, gradient_clip_algorithm=algorithm).fit(module, data)
    moved = torch.nn.utils.parameters_to_vector(map(torch.Tensor.contiguous, module.parameters())) - before
    assert float(moved.detach().norm(2 if algorithm == "norm" else torch.inf)) == pytest.approx(0.5, rel=1e-3)


class Usual(YoloModule):
    """Written as a Lightning user would, with no call of `super` in its hooks."""

    def __init__(self, class_names, extra=1.0, **parts):
        super().__init__(class_names, **parts)
        self.extra = extra

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), lr=1e-3)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, self.trainer.estimated_stepping_batches)
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]

    def training_step(self, batch, batch_idx):
        return super().training_step(batch, batch_idx) + self.extra

    def on_train_start(self):
        pass

    def on_train_epoch_end(self):
        self.log("mine/epoch", float(self.current_epoch))


def test_a_subclass_with_the_usual_hooks_trains_and_resumes(data, plain, tmp_path):
    unbroken, saving = small_module(data, Usual, extra=1000), ModelCheckpoint(tmp_path, "{step}", save_top_k=-1)
    (trainer := plain(max_epochs=3, callbacks=[saving])).fit(unbroken, data)
    terms = sum(value for name, value in unbroken.monitor.latest.items() if name.startswith("loss/"))
    assert float(trainer.callback_metrics["train/loss"]) == pytest.approx(1000 + terms)
    assert Usual.load_from_checkpoint(tmp_path / "step=9.ckpt").extra == 1000

    resumed = small_module(data, Usual)
    plain(max_epochs=3).fit(resumed, data, ckpt_path=tmp_path / "step=3.ckpt")
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)


def test_lr_find_suggests_a_rate_and_leaves_the_weights(data, plain):
    module, trainer = small_module(data), plain(max_epochs=20, limit_val_batches=0)
    before = copy.deepcopy(module.state_dict())
    rate = Tuner(trainer).lr_find(module, datamodule=data, num_training=14, min_lr=1e-4).suggestion()
    assert module.lr == rate
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    plain(max_steps=2, limit_val_batches=0, callbacks=[rates := Rates()]).fit(module, data)
    assert max(rates.seen) == pytest.approx(rate)


def test_early_stopping_sees_the_validation_loss(data, plain):
    trainer = plain(max_epochs=9, callbacks=[EarlyStopping("val/loss", min_delta=1e9, patience=1)])
    trainer.fit(small_module(data), data)
    assert trainer.current_epoch == 2


def test_other_classes_are_refused_and_a_model_can_be_adapted_to_them(data, plain, scenes):
    module, fewer = small_module(data), DetectionData(scenes, classes=["star", "circle"], val="three", image_size=64)
    with pytest.raises(UserError, match="classes="):
        plain().validate(module, fewer)
    adapted = YoloModule(fewer.class_names, model=module.model)
    old, new = (one.network.heads[0][1].weight.unflatten(0, (3, -1)) for one in (module, adapted))
    assert torch.equal(new[:, 5], old[:, 5 + data.class_names.index("star")])


@pytest.mark.parametrize(("checkpoint", "prefix"), [("best", "best"), ("last", "val")])
def test_a_run_s_checkpoints_load_with_no_more_arguments(trained, scenes, plain, checkpoint, prefix):
    module, summary = YoloModule.load_from_checkpoint(getattr(trained, checkpoint)), trained.read_summary()
    precision = {"bf16": "bf16-mixed", "fp32": "32-true"}[summary["hardware/precision"]]
    (scores,) = plain(precision=precision).validate(module, DetectionData(scenes, image_size=64), verbose=False)
    assert (scores["val/ap"], scores["val/loss"]) == (summary[f"{prefix}/ap"], summary[f"{prefix}/loss"])


def test_a_checkpoint_s_own_loss_needs_trust(trained, tmp_path):
    contents = torch.load(trained.best)
    contents["hyper_parameters"]["loss"]["assigner"] = {"_target_": "os.mkdir", "path": str(tmp_path / "ran")}
    torch.save(contents, tmp_path / "other.ckpt")
    with pytest.raises(UserError, match=r"os\.mkdir.*trust"):
        YoloModule.load_from_checkpoint(tmp_path / "other.ckpt")
    assert not (tmp_path / "ran").exists()


def test_build_gives_what_the_command_uses(scenes, train, tmp_path):
    overrides = [*SMALL, f"data.root={scenes}", "data.val=five", "data.test=three", "trainer.max_epochs=1"]
    module, data, trainer = build(*overrides, "logger=csv", f"output_dir={tmp_path}")
    trainer.fit(module, data)
    summary = RunFolder(tmp_path).read_summary()
    assert summary["val/loss"] == train(*overrides).read_summary()["val/loss"]
    assert trainer.validate(module, data, ckpt_path="best", verbose=False)[0]["val/loss"] == summary["val/loss"]
    assert "test/ap" in trainer.test(module, data, verbose=False)[0]
    assert RunFolder(tmp_path).read_summary() == summary
