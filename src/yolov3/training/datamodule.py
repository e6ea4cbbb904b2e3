"""The LightningDataModule: a data set's splits, as batches."""

import math
import os
import sys
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import pytorch_lightning as pl
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, StrictBool, validate_call
from torch.utils.data import SequentialSampler

from yolov3.components import is_special, recipe_of
from yolov3.console import say
from yolov3.data.augment.settings import AugmentSettings
from yolov3.data.crops import tile_size, views_per_image
from yolov3.data.eval_batches import EvalBatches
from yolov3.data.index.loading import Unlabelled
from yolov3.data.index.record import describe_validation
from yolov3.data.input_side import SHARE_OF_EPOCHS, USUAL_SIDE, suitable_side
from yolov3.data.labels import LabelSet
from yolov3.data.mirroring import flip_is_safe
from yolov3.data.source import DataSource, Splits, open_split, open_splits
from yolov3.data.train_batches import BatchPlan, TrainBatches
from yolov3.errors import UserError
from yolov3.preprocess import checked_size, input_size
from yolov3.signatures import VALUE_RULES, Auto
from yolov3.spec import MAX_SIDE, MAX_STRIDE, Preprocessing
from yolov3.storage.locks import first_goes_alone
from yolov3.training.loaders import BatchLoader, RestOfEpoch, ShareOfBatches
from yolov3.training.schedules import run_length

Side = Annotated[int, Field(gt=0, le=MAX_SIDE, multiple_of=MAX_STRIDE)]
USUAL_AUGMENT = AugmentSettings(scale=(0.6, 1.4), translate=0.15, flip="auto")


class DetectionData(pl.LightningDataModule):
    """A labelled data set, for any Trainer. Its labels are read when they are first needed.

    A batch is a pure function of the seed and the Trainer's position, so a resumed run sees what an unbroken one does.

    Args:
        root, format, images, classes, encoding, unlabelled, backgrounds: Where it is and how to read it, as
            docs/data.md describes. Usually `root` is enough.
        train, val, test: The splits' names. By default the first two are the usual ones, or a holdout.
        image_size: A side, or a height and a width. "auto" is 320, or 416 if a class is small there.
        resize: "minimal" pads only to a multiple of 32. "auto" is "letterbox", or what a starting model expects.
        tile: Train on crops with this side, in the images' pixels, and score in tiles. True is the input's side, and
            so the images' own resolution. "auto" is none, or as a starting model does.
        batch_size: For each device.
        workers: Loader processes for each device.
        cache_gb: The resized training images are kept in memory if they fit in this.
        augment: `AugmentSettings`, or its fields. By default a random zoom, shift and flip.
        seed: Of the order and the augmentation. By default that of `seed_everything`, or 0.

    Example:
        >>> data = DetectionData("BCCD", train="train", val="val", test="test", image_size=320, batch_size=8)
        >>> batch = next(iter(data.train_dataloader()))  # uint8 images [8, 320, 320, 3], and their boxes
    """

    @validate_call(config=VALUE_RULES)
    def __init__(
        self,
        root: str | Path | list[str],
        *,
        format: str = "auto",
        images: str | Path | None = None,
        classes: list[str] | None = None,
        encoding: str = "utf-8",
        unlabelled: Unlabelled = "auto",
        backgrounds: str | Path | None = None,
        train: str | list[str] | None = None,
        val: str | None = None,
        test: str | None = None,
        image_size: Auto | Side | tuple[Side, Side] = 416,
        resize: Literal["auto", "letterbox", "minimal", "stretch"] = "auto",
        tile: Auto | StrictBool | Annotated[int, Field(ge=MAX_STRIDE)] | Literal[0] | None = "auto",
        batch_size: PositiveInt = 16,
        workers: Auto | NonNegativeInt = "auto",
        cache_gb: NonNegativeFloat = 2,
        augment: AugmentSettings | Mapping[str, Any] = USUAL_AUGMENT,
        seed: Annotated[int, Field(ge=0, lt=2**32)] | None = None,
    ) -> None:
        super().__init__()
        places = {"root": root, "images": images, "backgrounds": backgrounds}
        texts: dict[str, Any] = {key: str(path) if isinstance(path, Path) else path for key, path in places.items()}
        self.source = DataSource(**texts, format=format, classes=classes, encoding=encoding, unlabelled=unlabelled)
        self.train_split, self.val_split, self.test_split = train, val, test
        self.image_size, self.resize, self.batch_size = image_size, resize, batch_size
        self.tile, self.workers, self.cache_gb = tile, workers, cache_gb
        fields = recipe_of(dict(augment))
        self.augment = AugmentSettings(**{key: value for key, value in fields.items() if not is_special(key)})
        self.seed = int(os.environ.get("PL_GLOBAL_SEED", 0)) if seed is None else seed
        self.kept: dict[str, Any] | None = None  # a resumed run's `record`, which decides its split

    @cached_property
    def splits(self) -> Splits:
        with first_goes_alone(str(self.source.root)):  # the other ranks then find the index in the cache
            return open_splits(self.source, self.train_split, self.val_split, self.kept)

    @cached_property
    def test_labels(self) -> LabelSet:
        if not self.test_split:
            raise UserError("There is no test split. Name one with test= (data.test).")
        source = self.source.model_copy(update={"classes": list(self.class_names)})
        return open_split(source, self.test_split, self.train_split)

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.splits.train.class_names

    @cached_property
    def record(self) -> dict[str, Any]:
        return describe_validation(self.source, self.train_split, self.splits)

    @cached_property
    def side(self) -> int | tuple[int, int]:
        """`image_size`, with "auto" settled. Tiles already keep objects large."""
        if self.image_size != "auto":
            return self.image_size
        return suitable_side(self.splits.train) if self.tile in ("auto", None, False) else USUAL_SIDE

    @cached_property
    def preprocessing(self) -> Preprocessing:
        labels, resize = self.splits.train, "letterbox" if self.resize == "auto" else self.resize
        size = checked_size(self.side)
        tile = None if self.tile == "auto" else min(size) if self.tile is True else self.tile or None
        asked = Preprocessing(size=size, resize=resize, tile=tile, white_level=labels.white_level)
        if resize != "minimal" or isinstance(self.side, Sequence):
            return asked
        # Train on the commonest shape of input, and spend nothing on padding that most images would not have.
        shapes = [input_size(tile_size(labels.size(index), tile), asked) for index in range(len(labels))]
        return asked.model_copy(update={"size": max(sorted(set(shapes)), key=shapes.count)})

    @property
    def epoch_size(self) -> int:
        """How many pictures an epoch shows: each training image, and with tiles its crops."""
        return int(views_per_image(self.splits.train, self.preprocessing.tile).sum())

    @property
    def automatic_epochs(self) -> int:
        """A small set needs many passes and a large one few: 20 images get 98, 300 get 16, and 500 or more get 12.

        An automatic input size takes a share of that.
        """
        epochs = max(12, min(300, round(720 / self.epoch_size ** (2 / 3))))
        return round(epochs * SHARE_OF_EPOCHS[max(self.preprocessing.size)]) if self.image_size == "auto" else epochs

    def train_dataloader(self) -> BatchLoader:
        labels, trainer = self.splits.train, self.trainer
        if self.augment.flip == "auto":
            safe, reason = flip_is_safe(labels)
            say(f"{reason} augment.flip={0 if safe else 0.5} overrules that.")
            self.augment = self.augment.model_copy(update={"flip": 0.5 * safe})
        ranks = (trainer.global_rank, trainer.world_size) if trainer else (0, 1)
        whole_epoch = math.ceil(self.epoch_size / (self.batch_size * ranks[1]))
        per_epoch, total = run_length(trainer, whole_epoch) if trainer else (whole_epoch, sys.maxsize)
        plan = BatchPlan(self.seed, self.batch_size, per_epoch, total, *ranks)
        batches = TrainBatches(labels, self.preprocessing, self.augment, plan, self.cache_gb)
        if getattr(trainer, "overfit_batches", 0):  # the same batches in every epoch
            return self._loader(batches, SequentialSampler(range(whole_epoch)))
        return self._loader(batches, RestOfEpoch(trainer, whole_epoch, per_epoch))

    def val_dataloader(self) -> BatchLoader:
        return self._scoring_loader(self.splits.val)

    def test_dataloader(self) -> BatchLoader:
        return self._scoring_loader(self.test_labels)

    def predict_dataloader(self) -> BatchLoader:
        """The test split if there is one, and otherwise the validation split."""
        return self.test_dataloader() if self.test_split else self.val_dataloader()

    def _scoring_loader(self, labels: LabelSet) -> BatchLoader:
        batches = EvalBatches(labels, self.preprocessing)
        return self._loader(batches, ShareOfBatches(self.trainer, len(batches)))

    def _loader(self, batches: Any, numbers: Any) -> BatchLoader:
        return BatchLoader.of(batches, numbers, self.workers, self.trainer)
