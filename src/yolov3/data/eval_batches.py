"""Batches for validation and `eval`: preprocessed as `predict` does it, and grouped by input size."""

import numpy as np
import torch
from torch.utils.data import Dataset

from yolov3.data.crops import boxes_in, middle_window
from yolov3.data.eval_order import eval_order
from yolov3.data.labels import LabelSet
from yolov3.preprocess import preprocess
from yolov3.spec import Preprocessing
from yolov3.structures import EvalBatch


class EvalBatches(Dataset[EvalBatch]):
    """Item i is a whole batch. Batches do not depend on how many processes share them out.

    An image that is scored in tiles is a batch of its own, which shows just one tile of it, for the loss.
    """

    def __init__(self, labels: LabelSet, preprocessing: Preprocessing) -> None:
        self.labels, self.preprocessing = labels, preprocessing
        self.tiled = labels.sizes.max(axis=1, initial=0) > (preprocessing.tile or np.inf)  # [images]
        self.batches = eval_order(labels, preprocessing, np.flatnonzero(~self.tiled).tolist())
        self.batches += np.flatnonzero(self.tiled)[:, None].tolist()

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, position: int) -> EvalBatch:
        indices, inputs = self.batches[position], []
        for index in indices:
            left, top, right, bottom = self._window(index)
            image = self.labels.image(index, self.preprocessing.tones)
            inputs.append(preprocess(image[top:bottom, left:right], self.preprocessing))
        images = torch.from_numpy(np.stack([canvas for canvas, _ in inputs]))
        return EvalBatch(images, [placement for _, placement in inputs], indices)

    def shown(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """The boxes and classes of the objects on what a batch shows of this image."""
        truth = self.labels.truth(index)
        xyxy, kept = boxes_in(self._window(index), truth.xyxy[~truth.crowd], min_visible=0.5)
        return xyxy, truth.labels[~truth.crowd][kept]

    def _window(self, index: int) -> np.ndarray:
        size = self.labels.size(index)
        return middle_window(size, self.preprocessing.tile or max(size), self.labels.truth(index).xyxy)
