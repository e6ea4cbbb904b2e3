import numpy as np
import pytest

from tests.analysis.folders import CONFIG, CURVES, DATA, EPOCHS, write_history
from yolov3.analysis.findings import Facts, findings
from yolov3.analysis.history import read_history
from yolov3.config.compose import Composer
from yolov3.runs import RunFolder

PEAKED = np.interp(range(EPOCHS), [0, 6, EPOCHS - 1], [0, 0.6, 0.5])
OVERFIT = {"val/ap": PEAKED, "val/loss": 2 - PEAKED * 2}
RISING = {"val/ap": np.linspace(0, 0.55, EPOCHS)}
CROWDED = {"assignment/unassigned": [2] * EPOCHS}
MODERN = {"loss": {"assigner": {"_target_": "yolov3.loss.BestPredictions"}}}
RARE = {"train_boxes": {"common": 99, "rare": 4}}

# What differs from a healthy run, a piece of the evidence, and the overrides.
CASES = [
    ({"data": {"val_split": "train"}}, "both use train", ["data.val=SPLIT"]),
    ({"data": {"anchor_iou": 0.41}}, "0.41", ["model.anchors=fit"]),
    ({"data": {"small_box_share": 0.3}}, "30%", ["data.image_size=640"]),
    ({"data": {"small_box_share": 0.3, "input_size": (128, 320)}}, "128x320", ["data.image_size=[192,480]"]),
    ({"data": RARE}, ": rare (4).", ["weights=MODEL", "backbone=timm/resnet18.a1_in1k"]),
    ({"data": RARE, "config": {"weights": "mine.ckpt", "backbone": None}}, ": rare (4).", ["weights=MODEL"]),
    ({"curves": CROWDED}, "25%", ["loss=modern", "data.image_size=640"]),
    ({"curves": CROWDED, "config": MODERN}, "25%", ["data.image_size=640"]),
    ({"curves": OVERFIT}, "0.600 in epoch 7", ["augment=mosaic", "trainer.max_epochs=7"]),
    ({"curves": OVERFIT, "config": {"augment": {"mosaic": 1}}}, "ended at 0.500", ["trainer.max_epochs=7"]),
    ({"curves": RISING}, "0.400 to 0.550", ["trainer.max_epochs=24"]),
    ({"curves": {"speed/data_wait_share": [0.4] * EPOCHS}}, "40%", ["data.workers=4", "data.cache_gb=4"]),
]


def findings_of(folder, data=None, curves=None, config=None, finished=True):
    run = RunFolder(folder)
    write_history(run, CURVES | (curves or {}))
    return findings(Facts(CONFIG | (config or {}), DATA.model_copy(update=data), read_history(run), finished))


@pytest.mark.parametrize(("changes", "evidence", "overrides"), CASES)
def test_each_fault_gives_its_own_finding_and_no_other(tmp_path, changes, evidence, overrides):
    (finding,) = findings_of(tmp_path, **changes)
    assert evidence in finding.evidence
    assert finding.overrides == overrides


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"curves": {"val/ap": PEAKED}},  # the validation loss still falls
        {"curves": OVERFIT | {"train/loss": np.linspace(1, 9, EPOCHS)}},  # that is divergence
        {"curves": RISING, "finished": False},
    ],
)
def test_no_false_alarm(tmp_path, changes):
    assert findings_of(tmp_path, **changes) == []


def test_every_suggestion_changes_a_real_configuration_and_the_rules_can_read_it(tmp_path):
    composer = Composer()
    before = composer.settings(["experiment=voc416"])
    for override in sorted({override for _, _, overrides in CASES for override in overrides}):
        assert composer.settings(["experiment=voc416", override]) != before, override
    plain = composer.settings(["loss=darknet", "augment=standard"]).plain()
    curves = OVERFIT | CROWDED | {"speed/data_wait_share": [0.4] * EPOCHS}
    suggested = {own for finding in findings_of(tmp_path, RARE, curves, plain) for own in finding.overrides}
    assert {"loss=modern", "augment=mosaic", "backbone=timm/resnet18.a1_in1k"} <= suggested
    config = composer.settings(["weights=MODEL", "loss=modern", "augment=mosaic"]).plain()
    suggested = {own for finding in findings_of(tmp_path, RARE, curves, config) for own in finding.overrides}
    assert not {"loss=modern", "augment=mosaic", "backbone=timm/resnet18.a1_in1k"} & suggested
