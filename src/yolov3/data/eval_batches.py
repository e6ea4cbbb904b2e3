"""Batches for validation and `eval`: preprocessed as `predict` does it, and grouped by input size."""

import numpy as np
import torch
from torch.utils.data import Dataset

from yolov3.data.eval_order import eval_order
from yolov3.data.labels import LabelSet
from yolov3.preprocess import preprocess
from yolov3.spec import Preprocessing
from yolov3.structures import EvalBatch


class EvalBatches(Dataset[EvalBatch]):
    """Item i is a whole batch. Batches do not depend on how many processes share them out."""

    def __init__(self, labels: LabelSet, preprocessing: Preprocessing) -> None:
        self.labels, self.preprocessing = labels, preprocessing
        self.batches = eval_order(labels, preprocessing, range(len(labels)))

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, position: int) -> EvalBatch:
        indices = self.batches[position]
        inputs = [
            preprocess(self.labels.image(index, self.preprocessing.tones), self.preprocessing) for index in indices
        ]
        images = torch.from_numpy(np.stack([canvas for canvas, _ in inputs]))
        return EvalBatch(images, [placement for _, placement in inputs], indices)
