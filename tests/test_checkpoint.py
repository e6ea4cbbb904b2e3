import pytest
import torch

from tests.support import HEADS
from yolov3.errors import UserError
from yolov3.models.build import build_model
from yolov3.spec import ModelSpec, Preprocessing
from yolov3.storage.checkpoint import checkpoint_contents, load_checkpoint, write_contents


@pytest.fixture
def contents():
    backbone = {"_target_": "yolov3.models.Darknet", "width": 0.06, "depth": 0.2}
    architecture = {"_target_": "yolov3.models.YOLOv3", "backbone": backbone, "width": 0.06}
    preprocessing = Preprocessing(size=(64, 96))
    spec = ModelSpec(architecture=architecture, class_names=("猫", "dog"), heads=HEADS, preprocessing=preprocessing)
    return checkpoint_contents(build_model(spec), {})


def reloaded(contents, folder, **options):
    write_contents(contents, folder / "model.ckpt")
    return load_checkpoint(folder / "model.ckpt", **options).model


def test_a_checkpoint_rebuilds_its_model(contents, tmp_path):
    model = reloaded(contents, tmp_path)
    assert (model.spec.class_names, model.spec.heads, model.spec.preprocessing.size) == (("猫", "dog"), HEADS, (64, 96))
    assert [len(stage) - 1 for stage in model.network.backbone.stages] == [1, 1, 2, 2, 1]
    torch.testing.assert_close(model.network.state_dict(), contents["weights"], rtol=0, atol=0)


def test_code_that_a_checkpoint_names_runs_only_when_trusted(contents, tmp_path):
    contents["spec"]["architecture"]["classes"] = {"_target_": "os.mkdir", "path": str(tmp_path / "ran")}
    with pytest.raises(UserError, match=r"os\.mkdir.*--trust"):
        reloaded(contents, tmp_path)
    assert not (tmp_path / "ran").exists()
    reloaded(contents, tmp_path, trust=True)
    assert (tmp_path / "ran").exists()


def test_pickled_objects_are_never_loaded(contents, tmp_path):
    with pytest.raises(UserError, match="Python objects"):
        reloaded(contents | {"extra": tmp_path}, tmp_path, trust=True)


def test_a_later_format_and_a_cut_file_are_named(contents, tmp_path):
    with pytest.raises(UserError, match="Upgrade"):
        reloaded(contents | {"format_version": 3}, tmp_path)
    (tmp_path / "model.ckpt").write_bytes((tmp_path / "model.ckpt").read_bytes()[:5000])
    with pytest.raises(UserError, match="cut short"):
        load_checkpoint(tmp_path / "model.ckpt")
