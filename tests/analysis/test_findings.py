import re
import shlex

import numpy as np
import pytest

from tests.analysis.folders import CONFIG, CURVES, DATA, EPOCHS, write_history, write_run
from tests.metrics.cases import found, one_image, truth
from tests.support import settings_for
from yolov3.analysis import write_run_report
from yolov3.analysis.diagnosis import diagnose
from yolov3.analysis.findings import Facts, findings
from yolov3.analysis.findings.remedies import PRETRAINED_BACKBONE
from yolov3.analysis.history import read_history
from yolov3.runs import RunFolder
from yolov3.spec import Postprocessing

PEAKED = np.interp(range(EPOCHS), [0, 6, EPOCHS - 1], [0, 0.6, 0.5])
OVERFIT = {"val/ap": PEAKED, "val/loss": 2 - PEAKED * 2}
RISING = {"val/ap": np.linspace(0, 0.55, EPOCHS)}
CROWDED = {"assignment/unassigned": [2] * EPOCHS}
MODERN = {"loss": {"assigner": {"_target_": "yolov3.loss.BestPredictions"}}}
RARE = {"train_boxes": {"common": 99, "rare": 4}}
PRETRAINED, LARGER = f"backbone={PRETRAINED_BACKBONE}", "data.image_size=640"


def limits(epochs, steps, time=None):
    return {"curves": RISING, "config": {"trainer": {"max_epochs": epochs, "max_steps": steps, "max_time": time}}}


def scoring(**classes):
    """A stand-in with 20 objects of each class, which is given as: their side, how many are found, and at what IoU."""
    objects, guesses = [], []
    for label, (side, hits, iou) in enumerate(classes.values()):
        squares = [[200 * place, 200 * label, 200 * place + side, 200 * label + side] for place in range(20)]
        objects += [(square, label) for square in squares]
        guesses += [([*square[:3], square[1] + side * iou], 0.9, label) for square in squares[:hits]]
    prediction = found(*zip(*guesses, strict=True)) if guesses else found([], [], [])
    return one_image(prediction, truth(*zip(*objects, strict=True)), tuple(classes))


GOOD = (100, 19, 0.92)

# What differs from a healthy run, a piece of the evidence, and the overrides.
CASES = [
    ({"data": {"train_split": "trainval", "shared_images": 24}}, "24 of the 24", ["data.val=holdout"]),
    ({"data": {"anchor_iou": 0.41}}, "0.41", ["model.anchors=fit"]),
    ({"data": {"small_box_share": 0.3}}, "30%", [LARGER]),
    (
        {"data": {"small_box_share": 0.3, "input_size": (128, 320)}, "config": {"data": {"image_size": [128, 320]}}},
        "128x320",
        ["'data.image_size=[192,480]'"],
    ),
    ({"data": {"small_box_share": 0.3, "suggested_tile": 832}}, "30%", [LARGER, "data.tile=832"]),
    (
        {"data": {"small_box_share": 0.3, "suggested_tile": 832}, "config": {"trainer": {"max_steps": 1200}}},
        "30%",
        [LARGER, "data.tile=832 trainer.max_steps=4800"],
    ),
    ({"data": {"small_box_share": 0.3}, "config": {"data": {"image_size": 1024}}}, "30%", ["data.image_size=1280"]),
    ({"data": {"small_box_share": 0.3}, "config": {"data": {"image_size": 1280}}}, "30%", []),
    ({"data": RARE}, ": rare (4).", [PRETRAINED]),
    ({"data": RARE, "config": {"weights": "mine.ckpt", "backbone": None}}, ": rare (4).", []),
    ({"data": {"background_images": 0}}, "data.backgrounds=", []),
    ({"curves": CROWDED}, "25%", ["loss=modern", LARGER]),
    ({"curves": CROWDED, "config": MODERN}, "25%", [LARGER]),
    ({"curves": OVERFIT}, "0.600 in epoch 7", ["augment.mosaic=1", "trainer.max_epochs=7"]),
    ({"curves": OVERFIT, "config": {"augment": {"mosaic": 1}}}, "ended at 0.500", ["trainer.max_epochs=7"]),
    ({"curves": RISING}, "0.400 to 0.550", ["trainer.max_epochs=24"]),
    (limits("auto", 1200), "1,200 steps", ["trainer.max_steps=2400"]),
    (limits(20, 1200), "1,200 steps", ["trainer.max_steps=2400 trainer.max_epochs=24"]),
    (limits(12, 2000), "1,200 steps", ["trainer.max_steps=2400 trainer.max_epochs=24"]),
    (limits(12, -1, "00:01:00:00"), "1,200 steps", ["trainer.max_epochs=24 trainer.max_time=null"]),
    ({"curves": {"speed/data_wait_share": [0.4] * EPOCHS}}, "40%", ["data.workers=4", "data.cache_gb=4"]),
    (
        {"curves": {"speed/data_wait_share": [0.4] * EPOCHS}, "config": {"data": {"workers": "auto"}}},
        "40%",
        ["data.cache_gb=4"],
    ),
    (
        {
            "data": {"small_box_share": 0.07, "small_box_shares": {"platelet": 0.6}},
            "scored": scoring(red=GOOD, white=GOOD, platelet=(40, 9, 0.7)),
        },
        "60% of platelet",
        [LARGER],
    ),
    ({"scored": scoring(a=(100, 19, 0.57), b=(100, 17, 0.62))}, "ap75 only 0.000", ["loss=modern", PRETRAINED, LARGER]),
    ({"scored": scoring(a=(100, 8, 0.92), b=(100, 9, 0.92))}, "raise ap50 from 0.431 by 0.569", [PRETRAINED, LARGER]),
    ({"scored": scoring(a=(100, 0, 1))}, "ap50 is 0.000", [PRETRAINED]),
]
HEALTHY = scoring(a=GOOD, b=(20, 18, 0.87))


def findings_of(folder, data=None, curves=None, config=None, finished=True, scored=HEALTHY, steps_per_epoch=100):
    run = RunFolder(folder)
    write_history(run, CURVES | (curves or {}), steps_per_epoch)
    diagnosis = diagnose(scored, Postprocessing())
    return findings(
        Facts(CONFIG | (config or {}), DATA.model_copy(update=data), read_history(run), finished, diagnosis)
    )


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
        {"data": {"small_box_share": 0.07, "small_box_shares": {"b": 0.6}}},  # small, and found all the same
        {"data": {"background_images": 0, "train_boxes": dict.fromkeys("abcdefghijklmnopqrst", 99)}},
    ],
)
def test_no_false_alarm(tmp_path, changes):
    assert findings_of(tmp_path, **changes) == []


def test_three_epochs_with_a_class_at_zero(tmp_path):
    curves = {name: values[:3] for name, values in CURVES.items()} | {"val/ap": [0.01, 0.08, 0.17]}
    scored = scoring(red=(100, 12, 0.72), white=(100, 10, 0.72), platelet=(100, 0, 1))
    told = {
        finding.title: finding for finding in findings_of(tmp_path, curves=curves, scored=scored, steps_per_epoch=26)
    }
    assert "platelet has ap 0.000" in told["Some classes lag far behind"].evidence
    assert told["The run was still improving"].overrides == ["trainer.max_epochs=18"]


@pytest.mark.parametrize(
    ("weights", "ap", "first"),
    [
        ("mine.ckpt", [0.12, 0.141, 0.14], LARGER),
        ("mine.ckpt", [0.12, 0.13, 0.16], "trainer.max_epochs=6"),
        ("mine.ckpt", [0.04, 0.141, 0.14], "trainer.max_epochs=42"),
        (None, [0.12, 0.141, 0.14], "trainer.max_epochs=42"),
    ],
)
def test_weights_that_knew_the_data_are_not_sent_on_a_far_longer_run(tmp_path, weights, ap, first):
    curves = {name: values[:3] for name, values in CURVES.items()} | {"val/ap": ap}
    config = MODERN | {"weights": weights}
    told = findings_of(tmp_path, curves=curves, config=config, scored=scoring(a=(100, 19, 0.57)), steps_per_epoch=10)
    assert told[0].overrides[0] == first


def test_a_run_with_weights_is_never_told_to_change_its_network(tmp_path):
    told = [findings_of(tmp_path, **changes | {"config": {"weights": "mine.ckpt"}}) for changes, _, _ in CASES]
    groups = {re.split("[.=]", override)[0] for each in told for finding in each for override in finding.overrides}
    assert groups == {"augment", "data", "loss", "trainer"}


def test_a_weak_class_of_small_objects_among_many(tmp_path):
    scored = scoring(bottle=(25, 2, 0.8), **{f"class{number}": (100, 10, 0.8) for number in range(19)})
    largest, *others = findings_of(tmp_path, scored=scored)
    told = {finding.title: finding for finding in others}
    assert largest.title == "The costliest mistake: objects that are never found"
    assert "bottle has ap 0.076 and ap50 0.109" in told["Some classes lag far behind"].evidence
    assert "ap_small is 0.076, against 0.353 for large" in told["Small objects are found far less well"].evidence
    assert {finding.overrides[0] for finding in others} == {LARGER}


@pytest.mark.parametrize(
    ("shorter_ap", "other_settings", "offered"), [(0.4, {}, True), (0.54, {}, False), (0.54, MODERN, True)]
)
def test_training_longer_is_not_offered_again_when_it_gained_little(tmp_path, shorter_ap, other_settings, offered):
    def length(steps):
        return {"steps": steps, "planned_steps": steps}

    shorter = {"trainer": CONFIG["trainer"] | {"max_epochs": 6}} | other_settings
    write_run(tmp_path / "first", pictures=False, config=shorter, summary=length(600) | {"val/ap": shorter_ap})
    run = write_run(tmp_path / "doubled", pictures=False, summary=length(1200))
    write_history(run, CURVES | RISING)
    assert ("trainer.max_epochs=24" in write_run_report(run.path).read_text(encoding="utf-8")) == offered


@pytest.mark.parametrize("start", [["experiment=voc416"], ["experiment=fast", "data.root=.", "trainer.max_steps=1200"]])
def test_every_suggestion_can_be_pasted_and_changes_a_real_configuration(tmp_path, start):
    before = settings_for(*start)
    suggested = set()
    for changes, _, _ in CASES:
        suggested |= {
            override
            for finding in findings_of(tmp_path, **changes | {"config": before})
            for override in finding.overrides
        }
    assert len(suggested) >= 7
    for override in sorted(suggested):
        assert settings_for(*start, *shlex.split(override)) != before, override
