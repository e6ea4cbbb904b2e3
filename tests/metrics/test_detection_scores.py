import multiprocessing
from datetime import timedelta

import numpy as np
import pytest
from torch import distributed

from tests.metrics.cases import found, random_images
from yolov3.errors import UserError
from yolov3.metrics import DetectionScores, Evaluation, score

NAMES, INDICES, PREDICTIONS, TRUTHS = random_images(3, images=5, classes=2, difficult=0.2)
PREDICTIONS[2] = found([], [], [])
WHOLE = Evaluation.of(NAMES, INDICES, PREDICTIONS, TRUTHS)

# For each rank, its batches of image indices.
SHARINGS = {
    2: [[[[0, 2], [4]], [[1, 3], [0]]], [[], [[4, 3, 2, 1, 0]]]],
    4: [[[[4], [0]], [[1]], [[2]], [[3]]], [[[2]], [], [[3], [3, 1], [0], [4]], [[]]]],
}


def fed(batches, metric=None):
    metric = DetectionScores(NAMES) if metric is None else metric
    for batch in batches:
        metric.update(batch, [PREDICTIONS[index] for index in batch], [TRUTHS[index] for index in batch])
    return metric


def assert_whole(evaluation):
    assert evaluation.class_names == tuple(NAMES)
    for name, array in WHOLE.arrays().items():
        np.testing.assert_array_equal(evaluation.arrays()[name], array, strict=True)


def test_order_and_repeats_do_not_matter():
    metric = fed([[4, 1], [], [1, 0, 3], [2, 4]])
    assert_whole(metric.evaluation())
    defined = {name: value for name, value in score(WHOLE).summary.items() if value is not None}
    assert {name: value.item() for name, value in metric.compute().items()} == defined
    assert 0 < defined["ap"] < 1


def test_reset_forgets_and_checkpoints_hold_nothing():
    metric = fed([[0, 1]])
    assert not metric.state_dict()
    metric.reset()
    assert fed([[3]], metric).evaluation().indices.tolist() == [3]


def run_rank(rank, world, folder):
    store = (folder / "store").as_uri()
    distributed.init_process_group("gloo", store, timedelta(seconds=60), world_size=world, rank=rank)
    for number, sharing in enumerate(SHARINGS[world]):
        metric = fed(sharing[rank])
        metric.evaluation().save(folder / f"{number}-{rank}.npz")
        assert metric.compute()["ap"].item() == score(WHOLE).summary["ap"]
    distributed.destroy_process_group()


@pytest.mark.parametrize("world", SHARINGS)
def test_every_process_gets_the_single_process_result(world, tmp_path):
    context = multiprocessing.get_context("forkserver")  # imports torch once for all ranks
    context.set_forkserver_preload(["yolov3.metrics.detection_scores"])
    ranks = [context.Process(target=run_rank, args=(rank, world, tmp_path), daemon=True) for rank in range(world)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join(120)
    assert [process.exitcode for process in ranks] == [0] * world
    files = list(tmp_path.glob("*.npz"))
    assert len(files) == 2 * world
    for path in files:
        assert_whole(Evaluation.load(path))


def test_a_damaged_or_pickled_file_is_refused(tmp_path):
    WHOLE.save(tmp_path / "whole.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "whole.npz").read_bytes()[:900])
    np.savez(tmp_path / "pickled.npz", class_names=np.array(NAMES, object), **WHOLE.arrays())
    for name in "cut.npz", "pickled.npz", "absent.npz":
        with pytest.raises(UserError, match=name):
            Evaluation.load(tmp_path / name)
