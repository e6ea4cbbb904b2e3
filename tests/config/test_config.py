import inspect
import subprocess
import sys

import pytest
import pytorch_lightning as pl
import yaml

from tests.support import settings_for
from yolov3.config.run_folders import create_run
from yolov3.errors import UserError


def resolved(cli, *arguments):
    status, out, err = cli("train", "--cfg", "job", *arguments)
    assert status == 0, err
    return yaml.safe_load(out)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lamda_xy=2"], "Did you mean lambda_xy?"),
        (["loss.lamda_xy=2"], "Did you mean loss.lambda_xy?"),
        (["+loss.lamda_xy=2"], "Did you mean loss.lambda_xy?"),
        (["batch_size=2"], "Did you mean data.batch_size?"),
        (["experiment=voc461"], "Did you mean voc416?"),
        (["experimnt=voc416"], "Did you mean experiment?"),
        (["loss=classik"], "Did you mean classic?"),
        (["experiment=fast"], "data.root is not set"),
        (["ignore_threshold=1.5"], "loss.ignore_threshold=1.5: it should be less than or equal to 1"),
        (["lambda_xy=nan"], "finite"),
        (["data.image_size=400"], "multiple of 32"),
        (["optimizer=sgd", "+optimizer.adamw_lr_factor=0.1"], "There is no setting optimizer.adamw_lr_factor"),
        (["model.anchors=[[1,2],[3,4]]"], "2 anchors cannot be shared out among 3 heads"),
        (["backbone.width=-1"], "backbone.width=-1"),
        (["+backbone.widht=1"], "Did you mean backbone.width?"),
        (["+loss.assigner.topk=1"], "Did you mean loss.assigner.top_k?"),
        (["weights=model.ckpt", "backbone=darknet53"], "would have no effect"),
        (["weights=no-such.ckpt"], "no such file"),
        (["weights_cfg=some.cfg"], "which is not set"),
        (["hydra.run.dir=x"], "output_dir="),
        (["trainer.num_nodes=2"], "torchrun"),
        (["resume=."], "not a run or sweep folder"),
        (["resume=.", "seed=1"], "no other argument"),
        (["experiment=voc416"], "yolov3 download voc"),
        (["experiment=coco416"], "yolov3 download coco"),
        (["trainer.max_time=3"], "00:01:30:00"),
        (["+augment.transforms.light.limt=3"], "limt"),
        (["augment.transforms.light.p=5"], "less than or equal to 1"),
        (["fast"], "key=value"),
        (["ckpt_path=last.ckpt"], "resume=RUN_FOLDER"),
        (["model=yolov3"], "experiment=voc416"),
        (["trainer.overfit_batches=2"], "+trainer.overfit_batches="),
        (["+trainer.overfit_batchs=2"], "Did you mean trainer.overfit_batches?"),
        (["+trainer.min_epochs=many"], "trainer.min_epochs=many"),
        (["+module.ema_decay=0.9"], "Set ema_decay instead"),
        (["+my_key=1"], "There is no setting my_key"),
        (["+neck._target_=no_such.Neck"], "cannot be imported"),
        (["+optimizer._target_=torch.optim.RAdam"], "There is no setting optimizer.momentum"),
        (["optimizer=sgd", "optimizer.lr=-1"], "Invalid learning rate"),
        (["loss=focal", "+loss.terms.focal.gama=1"], "Did you mean loss.terms.focal.gamma?"),
        (["loss=focal", "gamma=1"], "Did you mean loss.terms.focal.gamma?"),
        (["+callbacks.stop._target_=pytorch_lightning.callbacks.EarlyStopping"], "callbacks.stop.monitor is not set"),
        (["+neck._target_=tests.training.faults.BuggyNeck", "model.blocks=[1,1,1]"], "model.blocks would have no"),
        (["hydra/launcher=joblib"], "Add -m"),
        (["optimizer.name=sgd"], "give optimizer=NAME"),
        (["logger.tensorboard=true"], "give logger=NAME"),
        (["~schedule._target_"], "schedule names no class"),
    ],
)
def test_a_mistake_gets_one_message_and_no_folder(cli, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, _, error = cli("train", *arguments)
    assert status == 2 and message in error
    assert not list(tmp_path.iterdir())


def test_a_shorthand_beats_the_experiment_s_own_value(cli):
    assert resolved(cli, "experiment=voc416")["loss"]["label_smoothing"] > 0
    loss = resolved(cli, "label_smoothing=0", "experiment=voc416", "lambda_xy=3")["loss"]
    assert (loss["label_smoothing"], loss["lambda_xy"]) == (0, 3)


@pytest.mark.parametrize("path", ["my data (1)/é,ü", r"C:\sets\it's", "2024", "a=b [c]"])
def test_any_path_can_be_given_as_it_is(path):
    assert settings_for(f"data.root={path}")["data"]["root"] == path


def test_choices_that_imply_others():
    assert settings_for("data.root=x")["name"] == "fast"
    assert [settings_for(f"data={name}")["name"] for name in ("voc", "coco")] == ["voc416", "coco416"]
    assert settings_for("model=tiny")["backbone"]["_target_"] == "yolov3.models.TinyDarknet"
    backbone = settings_for("experiment=voc416", "backbone=timm/resnet50.a1_in1k")["backbone"]
    assert (backbone["name"], backbone["pretrained"]) == ("resnet50.a1_in1k", True)


@pytest.mark.parametrize(("encoding", "start"), [("utf-8", ""), ("utf-8-sig", ""), ("utf-8", "---\n")])
def test_a_user_s_experiment_is_composed_and_checked(cli, tmp_path, encoding, start):
    (tmp_path / "experiment").mkdir()
    text = f"{start}# @package _global_\r\ndefaults: [demo]\r\nname: café\r\nloss:\r\n  lambda_xy: 4\r\n"
    (tmp_path / "experiment/mine.yaml").write_bytes(text.encode(encoding))
    config = resolved(cli, "--config-dir", tmp_path, "experiment=mine")
    assert (config["name"], config["loss"]["lambda_xy"]) == ("café", 4)

    (tmp_path / "experiment/mine.yaml").write_bytes(text.replace("lambda_xy", "lambda_yx").encode(encoding))
    assert "Did you mean loss.lambda_xy?" in cli("train", "--config-dir", tmp_path, "experiment=mine").err
    (tmp_path / "experiment/mine.yaml").rename(tmp_path / "experiment/fast.yaml")
    assert "name of a built-in" in cli("train", "--config-dir", tmp_path, "experiment=fast").err


def test_a_mistyped_setting_is_found_without_importing_torch():
    code = "import sys; from yolov3.cli.main import main\n"
    code += "try: main(['train', 'lamda_xy=1'])\nfinally: print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


def test_every_argument_of_lightning_s_trainer_can_be_set():
    parameters = inspect.signature(pl.Trainer).parameters.values()
    unset = [p for p in parameters if p.name not in {*settings_for()["trainer"], "logger", "callbacks"}]
    trainer = settings_for(*(f"+trainer.{p.name}={yaml.safe_dump(p.default).split()[0]}" for p in unset))["trainer"]
    assert len(unset) >= 15 and all(trainer[p.name] == p.default for p in unset)


def test_a_bug_in_a_user_s_class_keeps_its_traceback(cli):
    with pytest.raises(TypeError, match="concatenate") as failure:
        cli("train", "+neck._target_=tests.training.faults.BuggyNeck")
    assert failure.traceback[-1].path.name == "faults.py"


def test_keys_of_one_s_own_and_the_run_s_folder_can_be_referred_to(tmp_path):
    config = settings_for(
        "+mine=3", "lambda_xy=${mine}", "+logger.wandb.name=${output_dir}/${hydra:runtime.choices.loss}"
    )
    config, _ = create_run(config, tmp_path)
    assert (config["loss"]["lambda_xy"], config["logger"]["wandb"]["name"]) == (3, f"{tmp_path}/fast")


def test_a_class_may_be_annotated_with_types_that_are_not_imported(tmp_path, monkeypatch):
    source = "class Mine:\n    def __init__(self, gain: OnlyForTypeCheckers = 1): ...\n"
    (tmp_path / "lazily_typed.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    mine = "+callbacks.mine._target_=lazily_typed.Mine"
    assert settings_for(mine, "+callbacks.mine.gain=2")["callbacks"]["mine"]["gain"] == 2
    with pytest.raises(UserError, match="gain"):
        settings_for(mine, "+callbacks.mine.gian=2")
