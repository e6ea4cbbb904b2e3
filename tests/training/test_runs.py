"""Whole runs: every shipped recipe, what a run records, and that each loss can learn."""

import copy
import json
import shutil

import pytest
import torch

from tests.support import SMALL, read_rows
from yolov3 import Detector, YoloModule, build
from yolov3.config.compose import Composer
from yolov3.grid import flatten
from yolov3.metrics import Evaluation
from yolov3.models.cost import measure
from yolov3.runs import RunFolder
from yolov3.storage.checkpoint import load_checkpoint
from yolov3.storage.transfer import adapted

CHOICES = [
    f"{group}={name}"
    for group, names in Composer().options().items()
    for name in names
    if group not in ("data", "sweep", "logger", "trainer", "debug")
]


@pytest.mark.parametrize("choice", CHOICES)
def test_every_shipped_config_trains_and_validates(choice, scenes, train):
    name = choice.split("=")[1]
    narrow = [
        "model.width=0.06",
        "backbone.pretrained=null",
        *["backbone.width=0.06"] * (name not in ("timm", "voc07")),
    ]
    narrow += ["experiment=fast"] * (not choice.startswith("experiment"))
    narrow += ["model=tiny"] * (choice == "backbone=tiny")
    data = [f"data.root={scenes}", "data.train=train", "data.val=three", "data.image_size=[64,96]", "data.batch_size=2"]
    folder = train(choice, *narrow, *data, "trainer.max_steps=2", "trainer.accelerator=cpu")
    summary = folder.read_summary()
    assert 0 <= summary["val/ap"] <= 1 and summary["train/loss"] > 0
    assert load_checkpoint(folder.best).model.spec.preprocessing.size == (64, 96)


def test_the_summary_holds_the_final_and_the_best_epoch(trained):
    scored = [row for row in read_rows(trained.metrics) if row["val/ap"]]
    assert [row["epoch"] for row in scored] == ["3", "7", "11", "14"]  # the last is scored though it is not due
    summary, best = trained.read_summary(), max(scored, key=lambda row: float(row["val/ap"]))
    assert summary["val/ap"] == float(scored[-1]["val/ap"]) > 0
    assert (summary["best/ap"], summary["best/epoch"]) == (float(best["val/ap"]), int(best["epoch"]))
    assert torch.__version__.startswith(summary["version/torch"])


@pytest.mark.parametrize(("checkpoint", "prefix"), [("best", "best"), ("last", "val")])
def test_eval_repeats_the_logged_score(trained, scenes, cli, checkpoint, prefix):
    scores = json.loads(cli("eval", getattr(trained, checkpoint), scenes, "--json").out)
    assert scores == {name: trained.read_summary()[f"{prefix}/{name}"] for name in scores}


def test_last_is_the_latest_even_when_the_score_falls(trained, scenes, train):
    ruin = ["optimizer=adamw", "optimizer.lr=3e-2", "lambda_iou=0", "lambda_conf=0", "lambda_cls=0", "schedule=step"]
    data = [f"data.root={scenes}", "data.image_size=64", "trainer.limit_train_batches=1", "trainer.max_epochs=8"]
    folder = train(f"weights={trained.best}", *data, *ruin, "refine=false")
    summary = folder.read_summary()
    assert summary["best/epoch"] < 7 and summary["val/ap"] < summary["best/ap"]
    assert torch.load(folder.last, weights_only=True)["global_step"] == 8


@pytest.mark.parametrize("split", ["train", "val"])
def test_a_run_says_how_many_validation_images_its_start_was_trained_on(trained, scenes, cli, tmp_path, split):
    data = [f"data.root={scenes}", "data.train=five", f"data.val={split}", "data.image_size=64", "trainer.max_steps=1"]
    status, _, said = cli("train", f"weights={trained.best}", *data, "logger=csv", f"output_dir={tmp_path}")
    assert status == 0 and ("trained on 24 of the validation images" in said) == (split == "train")


def test_a_frozen_backbone_keeps_its_weights_and_statistics_until_it_thaws(trained, scenes, train):
    start = load_checkpoint(trained.best).model.network.state_dict()
    for epochs, backbone_moves in ((1, False), (2, True)):
        data = [f"data.root={scenes}", "data.image_size=64", f"trainer.max_epochs={epochs}"]
        folder = train(f"weights={trained.best}", *data, "freeze_backbone_epochs=1", "refine=false")
        end = load_checkpoint(folder.last).model.network.state_dict()
        for name, tensor in end.items():
            if tensor.is_floating_point():
                assert torch.equal(tensor, start[name]) == (name.startswith("backbone") and not backbone_moves), name


@pytest.mark.parametrize(
    ("backbone", "stride", "held"),
    [
        ("narrow", 4, ("stem.", "stages.0.")),
        # Its gates have maps of one pixel. The block that halves the map widens it first.
        ("timm/mobilenetv3_small_050", 8, ("conv_stem.", "bn1.", "0.", "1.", "2.0.conv_pw.", "2.0.bn1.")),
    ],
)
def test_the_first_layers_keep_their_weights_and_statistics(scenes, tmp_path, backbone, stride, held):
    start = [f"backbone={backbone}", "backbone.pretrained=null", f"freeze_to_stride={stride}", "ema_decay=null"]
    data = [f"data.root={scenes}", "data.image_size=64", "trainer.max_steps=2", "trainer.accelerator=cpu"]
    module, data, trainer = build(*start, *data, "logger=csv", f"output_dir={tmp_path}")
    before = copy.deepcopy(module.network.backbone.state_dict())
    trainer.fit(module, data)
    for name, tensor in module.network.backbone.state_dict().items():
        if name.endswith(("weight", "running_mean")) and ".se." not in name:
            first = name.removeprefix("features.").removeprefix("blocks.").startswith(held)
            assert torch.equal(tensor, before[name]) == first, name
    assert all(parameter.requires_grad for parameter in module.parameters())


@pytest.mark.parametrize(("side", "stem_learns"), [(320, True), (352, False)])
def test_fine_tuning_holds_the_first_layers_only_at_a_large_input(scenes, tmp_path, side, stem_learns):
    sizes = [f"data.image_size={side}", "data.batch_size=2", "trainer.max_steps=1", "trainer.limit_val_batches=1"]
    module, data, trainer = build(f"data.root={scenes}", *sizes, "logger=csv", f"output_dir={tmp_path}")
    stem = module.network.backbone.features.conv_stem.weight
    before = stem.detach().clone()
    trainer.fit(module, data)
    assert torch.equal(stem, before.to(stem.device)) != stem_learns


@pytest.mark.parametrize(("classes", "refined"), [("known", True), ("new", False)])
def test_a_model_that_knows_every_class_is_only_refined(trained, scenes, train, tmp_path, classes, refined):
    contents = torch.load(trained.best, weights_only=True)
    if classes == "new":
        contents["spec"]["class_names"] = ["other", *contents["spec"]["class_names"][1:]]
    torch.save(contents, tmp_path / "start.ckpt")
    data = [f"data.root={scenes}", "data.image_size=64", "trainer.max_steps=2", "trainer.log_every_n_steps=1"]
    folder = train(f"weights={tmp_path / 'start.ckpt'}", *data)
    assert float(read_rows(folder.metrics)[0]["optim/lr"]) == pytest.approx(0.0012 if refined else 0.012)
    for name, tensor in load_checkpoint(folder.last).model.network.state_dict().items():
        if tensor.is_floating_point():
            assert torch.equal(tensor, contents["weights"][name]) == (refined and "running" in name), name


def test_bf16_trains_and_is_recorded(small, train):
    folder = train(*small, "trainer.precision=bf16", "trainer.max_steps=2", "data.val=three")
    full = train(*small, "trainer.precision=fp32", "trainer.max_steps=2", "data.val=three")
    assert folder.read_summary()["hardware/precision"] == "bf16"
    assert folder.read_summary()["train/loss"] != full.read_summary()["train/loss"]
    assert folder.read_summary()["train/loss"] == pytest.approx(full.read_summary()["train/loss"], rel=0.1)


def test_a_run_without_validation_leaves_a_usable_model(small, train, scenes):
    folder = train(*small, "trainer.limit_val_batches=0", "trainer.max_steps=2")
    assert "val/ap" not in folder.read_summary()
    assert list(Detector.load(folder.path)(scenes / "val/0001.jpg").class_names)[:1] == ["circle"]


@pytest.mark.parametrize("preset", ["classic", "darknet", "modern"])
def test_each_loss_overfits_eight_real_images(preset, shared, tmp_path, train):
    voc = shared / "data/voc100/VOCdevkit/VOC2012"
    (tmp_path / "train").mkdir()
    for labels in sorted((voc / "Annotations").iterdir())[:8]:
        for file in (labels, voc / "JPEGImages" / f"{labels.stem}.jpg"):
            shutil.copy(file, tmp_path / "train")
    data = [
        f"data.root={tmp_path}",
        "data.train=train",
        "data.val=train",
        "data.image_size=128",
        "data.resize=letterbox",
    ]
    length = ["trainer.max_epochs=100", "trainer.check_val_every_n_epoch=100"]
    folder = train(*data, *length, f"loss={preset}", "augment=none", "model.width=0.125", "backbone.width=0.125")
    assert folder.read_summary()["val/ap50"] >= 0.9


def test_fast_dev_run_takes_one_step_and_scores_one_batch(small, train):
    folder = train(*small, "trainer.fast_dev_run=true")
    assert [row["step"] for row in read_rows(folder.metrics)] == ["1", "1"]
    assert len(Evaluation.load(folder.evaluation).indices) == 8


@pytest.mark.parametrize(("choice", "steps"), [("fdr", 1), ("limit", 12), ("overfit", 6), ("profiler", 6)])
def test_the_debug_group(scenes, train, choice, steps):
    shorter = ["trainer.max_epochs=2"] * (choice == "overfit")
    folder = train(*SMALL, f"data.root={scenes}", "data.val=three", f"debug={choice}", "trainer=cpu", *shorter)
    assert folder.read_summary()["steps"] == steps


def test_overfitting_repeats_its_batches(small, train):
    rows = read_rows(train(*small, "+trainer.overfit_batches=2", "trainer.log_every_n_steps=1").metrics)
    boxes = [row["assignment/boxes"] for row in rows if row["assignment/boxes"]]
    assert boxes == boxes[:2] * 3 and boxes[0] != boxes[1]


@pytest.mark.parametrize(
    ("head", "kind"), [("head=decoupled", "onnx"), ("neck=pan", "openvino"), ("neck=pan", "darknet")]
)
def test_other_necks_and_heads_are_exported_and_fine_tuned(small, scenes, train, cli, tmp_path, head, kind):
    start = train(*small, head, "trainer.max_steps=2", "data.val=three")
    assert cli("export", start.best, "--format", kind, "--out", tmp_path).status == 0
    if head == "head=decoupled":
        refusal = cli("export", start.best, "--format", "darknet", "--out", tmp_path)
        assert refusal.status == 2 and "chunk" in refusal.err
    source = load_checkpoint(start.best).model
    target, images = adapted(source, ["star", "new"]), torch.rand(1, 3, 64, 64)
    old, new = (flatten(model.network.eval()(images), model.spec.heads) for model in (source, target))
    torch.testing.assert_close(new[..., :6], old[..., [0, 1, 2, 3, 4, 5 + source.spec.class_names.index("star")]])


def test_the_test_split_is_scored_at_the_end(small, cli, tmp_path, scenes):
    data = shutil.copytree(scenes, tmp_path / "data")
    (data / "annotations/instances_five.json").rename(data / "annotations/instances_test.json")
    (data / "five").rename(data / "test")
    arguments = [*small, f"data.root={data}", "trainer.max_steps=1", "logger=csv", f"output_dir={tmp_path / 'run'}"]
    assert "no split 'tset'" in cli("train", *arguments, "data.test=tset").err
    assert cli("train", *arguments, "data.test=test").status == 0
    assert RunFolder(tmp_path / "run").test.read_summary()["images"] == 5


def test_full_yolov3_has_its_published_size():
    assert measure(YoloModule([str(number) for number in range(80)]).model) == (
        61_949_149,
        pytest.approx(65.9, abs=0.05),
    )


def test_a_run_that_runs_out_of_time_is_scored(small, train):
    folder = train(*small, "trainer.max_epochs=10000", "trainer.max_time=00:00:00:01")
    assert read_rows(folder.metrics)[-1]["val/ap"] and folder.best.exists() and folder.read_summary()["train/loss"]


def test_compiling_ends_however_many_input_sizes_there_are(small, train, monkeypatch):
    graphs, sizes = [], set()

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    def compile_and_watch(forward, compile=torch.compile, **options):
        compiled = compile(forward, backend=backend, **options)
        return lambda images: sizes.add(images.shape) or compiled(images)

    monkeypatch.setattr(torch, "compile", compile_and_watch)
    with torch._dynamo.config.patch(recompile_limit=2):
        train(*small, "compile=true", "augment.random_sizes=[1,4]", "data.batch_size=2", "trainer.max_steps=60")
    assert len(sizes) > len(graphs) == 2
