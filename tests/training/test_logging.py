import json
import shutil
import socket
import time

import cv2
import numpy as np
import pytest
import yaml

from tests.support import ROOT, TERMS, finish, read_rows, start_training
from tests.training.faults import callback
from tests.training.records import values_of, wandb_files, wandb_records
from yolov3 import YoloModule
from yolov3.data.train_batches import TrainBatches
from yolov3.runs import RunFolder


@pytest.fixture(scope="module")
def default_run(small, tmp_path_factory):
    """A default run with no login or writable home, and a trap for any request. Also whether the trap was called."""
    home = tmp_path_factory.mktemp("home")
    with socket.create_server(("127.0.0.1", 0)) as trap:
        address = f"http://127.0.0.1:{trap.getsockname()[1]}"
        environment = dict.fromkeys(
            ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "WANDB_BASE_URL"], address
        )
        environment |= {"HOME": str(home), "NO_PROXY": "", "no_proxy": "", "WANDB_MODE": "online"}
        arguments = [
            *small,
            "logger.wandb.log_model=true",
            "lambda_xy=2.5",
            *callback("LogEachEpoch"),
            f"output_dir={home / 'run'}",
        ]
        (home / "file").touch()  # nothing can be made under it, even by root
        environment |= {"HOME": str(home / "file/home"), "YOLOV3_CACHE": ""}
        with pytest.MonkeyPatch.context() as patch:
            for name in ("WANDB_CACHE_DIR", "WANDB_DATA_DIR", "WANDB_CONFIG_DIR"):
                patch.delenv(name)
            output = finish(process := start_training(*arguments, env=environment))
        assert {float(row["mine/process"]) for row in read_rows(home / "run/metrics.csv") if row["mine/process"]} == {
            process.pid
        }
        trap.setblocking(False)
        try:
            trap.accept()[0].close()
        except BlockingIOError:
            return RunFolder(home / "run"), output, False
    return RunFolder(home / "run"), output, True


@pytest.fixture(scope="module")
def records(default_run):
    (file,) = wandb_files(default_run[0])
    return list(wandb_records(file))


def history(records):
    return [values_of(record.history.item) for record in records if record.HasField("history")]


def test_a_default_run_stays_on_this_machine_and_fills_its_folder(default_run):
    folder, output, called_out = default_run
    assert not called_out and "warning" not in output.lower() and "goes on without" not in output
    assert "epoch 3/3" in output and "left" in output and str(folder.report) in output
    for name in ("config", "metrics", "summary", "best", "last", "report", "detections", "augmented"):
        assert getattr(folder, name).stat().st_size


def test_wandb_has_every_number_of_the_csv(default_run, records):
    logged, rows = {row["_step"]: row for row in history(records)}, read_rows(default_run[0].metrics)
    for row in rows:
        numbers = {name: float(value) for name, value in row.items() if value and name != "step"}
        assert numbers == {name: logged[int(row["step"])][name] for name in numbers}
    wanted = {f"{section}/{term}" for term in TERMS for section in ("loss", "loss_stride8", "loss_stride32")}
    wanted |= {f"assignment/{count}" for count in ("boxes", "positives", "ignored", "unassigned")} | {
        "optim/lr",
        "optim/backbone_lr",
        "optim/grad_norm",
    }
    wanted |= {"speed/images_per_second", "speed/data_wait_share", "val/ap", "val/ar100", "val/voc07_map", "val/loss"}
    wanted |= {"speed/val_seconds"}
    assert wanted <= rows[0].keys()
    first = {name: float(value) for name, value in rows[0].items() if value}
    assert first["train/loss"] == pytest.approx(sum(first[f"loss/{term}"] for term in TERMS))
    assert first["loss/xy"] == pytest.approx(sum(first[f"loss_stride{stride}/xy"] for stride in (8, 16, 32)))


def test_wandb_shows_the_same_validation_images_with_both_layers_of_boxes(default_run, records, scenes):
    files = wandb_files(default_run[0])[0].parent / "files"
    panels = [row for row in history(records) if "images/validation.captions" in row]
    assert len(panels) == 3 and len({tuple(panel["images/validation.captions"]) for panel in panels}) == 1
    layers = panels[-1]["images/validation.all_boxes"][0]
    truth, found = (json.loads((files / layers[name]["path"]).read_text()) for name in ("truth", "predictions"))
    labelled = json.loads((scenes / "annotations/instances_val.json").read_text())["annotations"]
    boxes = [annotation["bbox"] for annotation in labelled if annotation["image_id"] == 1]
    assert [box["position"] for box in truth["box_data"]] == [
        {"minX": x, "minY": y, "maxX": x + w, "maxY": y + h} for x, y, w, h in boxes
    ]
    assert found["box_data"] and all(0 < box["scores"]["score"] <= 1 for box in found["box_data"])
    assert any(
        (files / row["images/augmented.path"]).exists() for row in history(records) if "images/augmented.path" in row
    )


def test_wandb_has_tables_config_summary_and_the_requested_model(default_run, records):
    folder, last = default_run[0], history(records)[-1]
    files = wandb_files(folder)[0].parent / "files"
    table, curves = (json.loads((files / last[f"classes/{n}.path"]).read_text()) for n in ("scores", "pr_curves_table"))
    assert [row[0] for row in table["data"]] == ["circle", "square", "star", "triangle"]
    assert sum(row[table["columns"].index("ap")] for row in table["data"]) / 4 == pytest.approx(last["val/ap"])
    assert curves["columns"] == ["class", "recall", "precision"] and len(curves["data"]) == 4 * 51

    config = values_of(next(record.run for record in records if record.HasField("run")).config.update)
    assert config["loss"]["lambda_xy"] == 2.5 and config["data"]["batch_size"] == 4
    summary = {k: v for r in records if r.HasField("summary") for k, v in values_of(r.summary.update).items()}
    assert summary["best/ap"] == folder.read_summary()["best/ap"]
    (model,) = (record.artifact for record in records if record.artifact.type == "model")
    assert [(entry.path, entry.size) for entry in model.manifest.contents] == [
        ("best.ckpt", folder.best.stat().st_size)
    ]


def test_images_of_many_shapes_make_one_panel(small, train, scenes, tmp_path):
    shutil.copytree(scenes / "three", tmp_path / "three")
    document = json.loads((scenes / "annotations/instances_three.json").read_text())
    cv2.imwrite(str(tmp_path / "three/wide.png"), np.zeros((100, 300, 3), np.uint8))
    document["images"].append({"id": 9, "file_name": "wide.png"})
    (tmp_path / "instances_three.json").write_text(json.dumps(document))
    data = [f"data.root={tmp_path}", "data.train=three", "data.val=three"]
    (file,) = wandb_files(train(*small, *data, "logger=offline", "trainer.max_steps=1"))
    names = history(wandb_records(file))[-1]["images/validation.filenames"]
    assert [cv2.imread(str(file.parent / "files" / name)).shape for name in names] == [(192, 300, 3)] * 4


def test_tensorboard_has_the_curves(small, train):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    folder = train(*small, "logger=tensorboard")
    scalars = events.EventAccumulator(str(folder.path / "tensorboard")).Reload().Scalars("train/loss")
    rows = [row for row in read_rows(folder.metrics) if row["train/loss"]]
    assert {e.step: e.value for e in scalars} == pytest.approx({int(r["step"]): float(r["train/loss"]) for r in rows})


def test_a_user_s_values_reach_wandb_at_the_optimiser_s_step(records):
    logged = {row["_step"]: row["mine/epoch"] for row in history(records) if "mine/epoch" in row}
    assert logged == {6: 0, 12: 1, 18: 2}


@pytest.mark.parametrize("logger", ["BrokenLogger", "UnstartableLogger"])
def test_a_logger_that_fails_costs_the_run_nothing(small, train, tmp_path, capsys, logger):
    broken = [f"+logger.mine._target_=tests.training.faults.{logger}", f"+logger.mine.save_dir={tmp_path}"]
    assert train(*small, *broken, "trainer.max_steps=5").read_summary()["steps"] == 5
    assert capsys.readouterr().err.count("the server is gone") == 1


def test_shared_files_hold_no_path_of_this_machine(default_run, scenes):
    for file in (default_run[0].best, default_run[0].report):
        assert str(scenes.parent).encode() not in file.read_bytes()


def test_waiting_is_the_loader_s_time_and_not_the_gap_between_steps(small, train, monkeypatch):
    def share():
        rows = read_rows(train(*small, "trainer.max_steps=4", "trainer.limit_val_batches=0").metrics)
        return float(rows[0]["speed/data_wait_share"])

    def slowed(function):
        return lambda *arguments: time.sleep(0.2) or function(*arguments)

    with monkeypatch.context() as patch:  # between steps, as when the host waits for a GPU
        patch.setattr(YoloModule, "on_before_batch_transfer", slowed(YoloModule.on_before_batch_transfer))
        busy_device = share()
    monkeypatch.setattr(TrainBatches, "__getitem__", slowed(TrainBatches.__getitem__))
    assert share() > 5 * busy_device


def test_the_sweep_file_works_as_a_wandb_agent_runs_it(small, tmp_path):
    from wandb.sdk.launch.sweeps.utils import create_sweep_command, create_sweep_command_args

    sweep = yaml.safe_load((ROOT / "conf/sweep/wandb_agent.yml").read_text())
    point = {"lambda_xy": {"value": 1.2345678901234e-05}, "ignore_threshold": {"value": 0.61}}
    assert point.keys() == sweep["parameters"].keys()
    (tmp_path / "point.yaml").write_text(yaml.safe_dump(point | {"wandb_version": 1}))
    *command, macro = create_sweep_command(sweep["command"])
    assert command[:3] == ["${env}", "${interpreter}", "${program}"] and sweep["program"] == "src/train.py"
    arguments = [
        *command[3:],
        *create_sweep_command_args({"args": point})[macro[2:-1]],
        *small[1:],
        "trainer.max_steps=1",
    ]
    agent = {"RUN_ID": "a1b2c3d4", "SWEEP_ID": "s1", "PROJECT": "p", "SWEEP_PARAM_PATH": str(tmp_path / "point.yaml")}
    finish(start_training(*arguments, env={f"WANDB_{name}": value for name, value in agent.items()}, cwd=tmp_path))
    (folder,) = map(RunFolder, (tmp_path / "outputs").iterdir())
    written = list(wandb_records(wandb_files(folder)[0]))
    run = next(record.run for record in written if record.HasField("run"))
    assert (run.run_id, run.sweep_id, run.project) == ("a1b2c3d4", "s1", "p")
    assert sweep["metric"]["name"] in history(written)[-1]
    assert [folder.read_config()["loss"][key] for key in point] == [value["value"] for value in point.values()]
