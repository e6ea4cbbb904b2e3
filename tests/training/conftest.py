import pytest

from tests.support import SMALL, settings_for
from yolov3.config.run_folders import create_run
from yolov3.data.shapes import write_shapes
from yolov3.runs import RunFolder
from yolov3.train import train as train_in


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    write_shapes(folder, {"train": 24, "val": 20, "five": 5, "three": 3})
    return folder


@pytest.fixture(scope="session")
def small(scenes):
    """Overrides for a run of 3 epochs of 6 steps."""
    return [*SMALL, f"data.root={scenes}", "trainer.max_epochs=3", "trainer.log_every_n_steps=4"]


@pytest.fixture(scope="session")
def prepare(tmp_path_factory):
    """Makes a run folder from overrides, without starting it."""

    def make(*overrides):
        return create_run(settings_for("logger=csv", *overrides), tmp_path_factory.mktemp("run"))[1]

    return make


@pytest.fixture(scope="session")
def train(prepare):
    """Trains in this process, from overrides or on in a folder."""

    def run(*overrides):
        folder = overrides[0] if isinstance(overrides[0], RunFolder) else prepare(*overrides)
        train_in(folder.read_config(), folder)
        return folder

    return run


@pytest.fixture(scope="session")
def trained(train, small):
    """A run long enough to score above zero."""
    return train(*small, "trainer.max_epochs=15", "augment=none", "trainer.check_val_every_n_epoch=4")
