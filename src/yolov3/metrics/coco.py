"""The COCO protocol, computed by hotcoco."""

import hotcoco
import numpy as np

from yolov3.metrics.evaluation import COCO_LIMIT, Evaluation

# COCO has no `difficult`, but it ignores a truth whose area is outside the size range being scored, and the widest
# range ends at 1e10. Marking the truth as a crowd instead would also excuse every small box inside it.
IGNORED_AREA = 2e10


def coco_tables(evaluation: Evaluation) -> tuple[np.ndarray, np.ndarray]:
    """Precision [IoU 10, recall 101, class, size 4] at `coco_limit`, and recall [IoU 10, class, size 4, limit 4].

    Sizes are all, small, medium and large; limits are 1, 10, 100 and `coco_limit`. NaN where there is nothing to find.
    """
    found, truths, classes = evaluation.predictions, evaluation.truths, len(evaluation.class_names)
    if not evaluation.required.any():
        return np.full((10, 101, classes, 4), np.nan), np.full((10, classes, 4, 4), np.nan)
    labelled = hotcoco.COCO.from_arrays(
        [{"id": row} for row in range(len(evaluation.indices))],
        [{"id": label, "name": str(label)} for label in range(classes)],
        evaluation.truth_rows,
        truths.labels,
        _xywh(truths.xyxy),
        area=np.where(truths.difficult, IGNORED_AREA, truths.area),
        iscrowd=truths.crowd,
    )
    rows = np.column_stack([evaluation.prediction_rows, _xywh(found.xyxy), found.scores, found.labels])
    evaluator = hotcoco.COCOeval(labelled, labelled.load_res(rows), "bbox")
    limits = [1, 10, COCO_LIMIT, evaluation.coco_limit]
    computed = sorted(set(limits))
    evaluator.params.max_dets = computed
    evaluator.evaluate()
    evaluator.accumulate()
    assert evaluator.eval is not None
    positions = [computed.index(limit) for limit in limits]
    precision, recall = evaluator.eval["precision"][..., positions[-1]], evaluator.eval["recall"][..., positions]
    return np.where(precision < 0, np.nan, precision), np.where(recall < 0, np.nan, recall)


def _xywh(xyxy: np.ndarray) -> np.ndarray:
    xywh = xyxy.astype(np.float64)
    xywh[:, 2:] -= xyxy[:, :2]
    return xywh
