"""Which images share a batch when a model is scored. Validation and `eval` agree on it, and so on every score."""

from collections import defaultdict
from collections.abc import Iterable

from yolov3.data.labels import LabelSet
from yolov3.preprocess import input_size
from yolov3.spec import Preprocessing
from yolov3.structures import Size

EVAL_BATCH_SIZE = 8  # one value everywhere, since kernels round differently at other batch sizes


def eval_order(
    labels: LabelSet, preprocessing: Preprocessing, indices: Iterable[int], batch_size: int = EVAL_BATCH_SIZE
) -> list[list[int]]:
    """These images in batches, each of one input size."""
    by_size: dict[Size, list[int]] = defaultdict(list)
    for index in indices:
        by_size[input_size(labels.size(index), preprocessing)].append(index)
    return [
        group[start : start + batch_size] for group in by_size.values() for start in range(0, len(group), batch_size)
    ]
