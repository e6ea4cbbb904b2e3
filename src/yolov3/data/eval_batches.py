"""Batches for validation and `eval`: preprocessed as `predict` does it, and grouped by input size."""

from collections import defaultdict

import numpy as np
import torch
from torch.utils.data import Dataset

from yolov3.data.labels import LabelSet
from yolov3.preprocess import input_size, preprocess
from yolov3.spec import Preprocessing
from yolov3.structures import EvalBatch, Size

EVAL_BATCH_SIZE = 8  # one value everywhere, since kernels round differently at other batch sizes


class EvalBatches(Dataset[EvalBatch]):
    """Item i is a whole batch. Batches do not depend on how many processes share them out."""

    def __init__(self, labels: LabelSet, preprocessing: Preprocessing, batch_size: int = EVAL_BATCH_SIZE) -> None:
        self.labels, self.preprocessing = labels, preprocessing
        by_size: dict[Size, list[int]] = defaultdict(list)
        for index in range(len(labels)):
            by_size[input_size(labels.size(index), preprocessing)].append(index)
        self.batches = [
            group[start : start + batch_size]
            for group in by_size.values()
            for start in range(0, len(group), batch_size)
        ]

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, position: int) -> EvalBatch:
        indices = self.batches[position]
        inputs = [preprocess(self.labels.image(index), self.preprocessing) for index in indices]
        images = torch.from_numpy(np.stack([canvas for canvas, _ in inputs]))
        return EvalBatch(images, [placement for _, placement in inputs], indices)
