"""Training batches. Each is a pure function of the seed, its number and the rank, which makes resuming exact."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.utils.data import Dataset

from yolov3.data.augment.geometry import Sample, compose, mixup
from yolov3.data.augment.settings import AugmentSettings
from yolov3.data.augment.transforms import Transforms
from yolov3.data.balance import repeat_factors, resampled
from yolov3.data.labels import LabelSet
from yolov3.data.train_images import TrainImages
from yolov3.spec import MAX_STRIDE, Preprocessing
from yolov3.structures import Size, Targets, TrainBatch

BATCHES_PER_SIZE = 10  # as in Darknet
IMAGES_PER_BATCH = 4  # at least, when training on crops: several come from one image, which is slow to decode
_ORDER, _SIZE, _SAMPLE, _CROP = range(4)  # independent streams of random numbers


@dataclass(frozen=True)
class BatchPlan:
    seed: int
    batch_size: int  # of one process
    batches_per_epoch: int
    total_batches: int
    rank: int = 0
    world_size: int = 1


class TrainBatches(Dataset[TrainBatch]):
    """Item n is this rank's share of the run's nth batch."""

    def __init__(
        self,
        labels: LabelSet,
        preprocessing: Preprocessing,
        settings: AugmentSettings,
        plan: BatchPlan,
        cache_gb: float = 0,
    ) -> None:
        self.labels, self.preprocessing, self.settings, self.plan = labels, preprocessing, settings, plan
        self.transforms = Transforms(settings) if any(settings.transforms.values()) else None
        self.sizes = _input_sizes(preprocessing.size, settings.random_sizes)
        largest = preprocessing.model_copy(update={"size": self.sizes[-1]})
        self.images = TrainImages(labels, largest, settings.min_visible, cache_gb)
        self._weights = repeat_factors(labels, settings.rare_below)[self.images.image_of]  # [views]
        self._latest_order = -1, np.empty(0, int)

    def __len__(self) -> int:
        return self.plan.total_batches

    def __getitem__(self, number: int) -> TrainBatch:
        plan, settings = self.plan, self.settings
        size = self.sizes[self._rng(_SIZE, number // BATCHES_PER_SIZE).integers(len(self.sizes))]
        preprocessing = self.preprocessing.model_copy(update={"size": size})
        mixing = number < (1 - settings.plain_finish) * plan.total_batches
        indices = self.indices(number)
        sources = self.images.load(self._views(number), self._rng(_CROP, number, plan.rank))
        rngs = [self._rng(_SAMPLE, number, plan.rank * plan.batch_size + place) for place in range(len(indices))]

        # Partners come from the same batch, so an image is decoded once however often it is used.
        samples = []
        for place, rng in enumerate(rngs):
            chosen = [place]
            if mixing and rng.random() < settings.mosaic:
                chosen += np.resize((place + 1 + rng.permutation(max(1, len(rngs) - 1))) % len(rngs), 3).tolist()
            sample = compose([sources[i] for i in chosen], preprocessing, settings, rng)
            samples.append(self.transforms(sample, rng) if self.transforms else sample)
        samples = [
            mixup(sample, samples[place - 1], rng) if mixing and rng.random() < settings.mixup else sample
            for place, (sample, rng) in enumerate(zip(samples, rngs, strict=True))
        ]
        return TrainBatch(torch.from_numpy(np.stack([s.image for s in samples])), pad_targets(samples), indices)

    def indices(self, number: int) -> list[int]:
        """The images of a batch."""
        return self.images.image_of[self._views(number)].tolist()

    def _views(self, number: int) -> list[int]:
        """An epoch's last batch is filled up from its first, so all have one size."""
        plan = self.plan
        epoch, position = divmod(number, plan.batches_per_epoch)
        start = (position * plan.world_size + plan.rank) * plan.batch_size
        return self._order(epoch).take(range(start, start + plan.batch_size), mode="wrap").tolist()

    def _order(self, epoch: int) -> np.ndarray:
        """An epoch's views, shuffled in runs of neighbours."""
        if self._latest_order[0] != epoch:
            views, rng = len(self.images), self._rng(_ORDER, epoch)
            run = max(1, self.plan.batch_size // IMAGES_PER_BATCH) if self.preprocessing.tile else 1
            order = (rng.permutation(math.ceil(views / run))[:, None] * run + np.arange(run)).ravel()
            self._latest_order = epoch, resampled(self._weights, rng)[order[order < views]]
        return self._latest_order[1]

    def _rng(self, stream: int, *position: int) -> np.random.Generator:
        return np.random.default_rng([self.plan.seed, stream, *position])


def pad_targets(samples: Sequence[Sample]) -> Targets:
    shape = len(samples), max(1, *(len(sample.labels) for sample in samples))
    xyxy, labels, weights = np.zeros((*shape, 4), np.float32), np.full(shape, -1), np.zeros(shape, np.float32)
    for row, sample in enumerate(samples):
        count = len(sample.labels)
        xyxy[row, :count], labels[row, :count], weights[row, :count] = sample.xyxy, sample.labels, sample.weights
    return Targets(*map(torch.from_numpy, (xyxy, labels, weights)))


def _input_sizes(size: Size, factors: tuple[float, float] | None) -> list[Size]:
    """Every size whose long side is a multiple of 32 within the range, smallest first."""
    if factors is None:
        return [size]
    low, high = (max(1, round(max(size) * factor / MAX_STRIDE)) for factor in factors)
    cells = [[max(1, round(count * side / max(size))) for side in size] for count in range(low, high + 1)]
    return [(rows * MAX_STRIDE, columns * MAX_STRIDE) for rows, columns in cells]
