"""Choosing the images to score a trained model on: its run's own validation images wherever the data has them."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from yolov3.console import say
from yolov3.data.formats.backgrounds import BACKGROUNDS
from yolov3.data.formats.tree import absolute
from yolov3.data.index import kept, prints
from yolov3.data.index.holdout import HOLDOUT
from yolov3.data.index.loading import load
from yolov3.data.labels import LabelSet
from yolov3.data.source import DataSource, open_split, open_training_split, refuse_errors, settled
from yolov3.errors import UserError


class ScoringData(NamedTuple):
    """`ScoringData(...).scored()` is what `eval` scores."""

    given: DataSource  # as the command names it
    split: str | None
    record: kept.Record  # of the model's run; empty if it has none
    as_trained: DataSource | None = None  # `given` with the run's settings, should it prove to be the run's data
    is_runs_data: bool = False  # whether that is known without looking

    def scored(self) -> LabelSet:
        """Says so if the model was trained on some of them."""
        backgrounds = (self._runs_source() if self.is_runs_data else self.given).backgrounds
        advice = "To count false alarms on a folder of such images, run: yolov3 eval MODEL FOLDER"
        if backgrounds and self.split == BACKGROUNDS:
            raise UserError(f"The backgrounds show no object, so they have no AP. {advice}")
        validation = self._validation()
        if validation is not None and self.split in (None, self.record["val"]):
            labels = validation
        elif validation is not None or self.is_runs_data:
            labels = open_split(self._runs_source(), self.split, self.record["train"])
        else:
            same_name = self.record and self.given.catalogue().has(self.record["val"])
            labels = open_split(self.given, self.split or (self.record["val"] if same_name else None))
        if backgrounds and not _any_in(labels, backgrounds):
            say(f"The backgrounds are training images, and none is among those scored. {advice}")
        self.announce_trained_on(labels)
        return labels

    def for_calibration(self, split: str | None) -> LabelSet:
        """`split`, by default the training images, and then without those that were held out."""
        if not self.holds_runs_data():
            return open_training_split(self.given, split)
        labels = open_training_split(self._runs_source(), split or self.record["train"])
        if split or self.record["val"] != HOLDOUT:
            return labels
        return labels.subset(~np.isin(np.arange(len(labels)), kept.find_in(labels, self.record).val), labels.name)

    def holds_runs_data(self) -> bool:
        """Whether this is the data set that the model was trained on, wherever it lies now."""
        return self.is_runs_data or self._validation(quietly=True) is not None

    def trained_on(self, labels: LabelSet) -> int | None:
        """How many of these images the model was trained on. None if that cannot be told."""
        record = self.record if "images" in self.record else self.record and self._with_prints()
        return kept.trained_on(labels, record) if record else None

    def announce_trained_on(self, labels: LabelSet) -> None:
        count = self.trained_on(labels)
        if count is None and self.record.get("val") == HOLDOUT:
            say("This model does not list its training images. Any of them among these flatter the scores.", "yellow")
        elif count:
            say(f"{count:,} of these {len(labels):,} images were trained on, which flatters the scores.", "yellow")

    def _runs_source(self) -> DataSource:
        assert self.as_trained
        return self.as_trained

    def _validation(self, quietly: bool = False) -> LabelSet | None:
        """The run's validation images. None if this is other data, or if it is the run's and they are not wanted."""
        if not self.as_trained or (self.is_runs_data and self.split not in (None, self.record["val"])):
            return None
        record, source = self.record, self.as_trained
        try:
            catalogue = source.catalogue()
            held_out = record["val"] == HOLDOUT and not catalogue.has(HOLDOUT)
            choice = catalogue.training(record["train"]) if held_out else catalogue.named(record["val"])
            titles = list(map(catalogue.title, catalogue.parts))
            if not self.is_runs_data and held_out and titles != record.get("splits", titles):
                return None  # and another data set's training split need not be read
            classes_too = catalogue.training(record["train"]).parts if catalogue.sorts_classes else []
            loaded = load(catalogue, [choice], settled(source.unlabelled), classes_too)
        except UserError:
            if self.is_runs_data:
                raise
            return None
        (pool,) = loaded.sets
        if not self.is_runs_data and not kept.holds_validation(pool, record, held_out):
            return None
        if not quietly:
            refuse_errors(loaded, catalogue)
        places, changes = kept.validation_in(pool, record, held_out)
        if changes and not quietly:
            say(f"The score can differ from the run's own: of its validation images, {changes}.", "yellow")
        if held_out and not quietly and not record.keys() & {"images", "val_paths"}:
            say("This model does not list its images. The holdout is its run's unless image files have changed.")
        if not len(places):
            raise UserError(f"None of the images that the run held out is in {catalogue.where}. Choose a --split.")
        return pool.take(places, HOLDOUT) if held_out else pool

    def _with_prints(self) -> kept.Record | None:
        """A record that lists no images gets them from the data that it names, if that is still there."""
        with suppress(UserError):
            source = self._runs_source() if self.is_runs_data else self._built_in_source()
            catalogue = source.catalogue()
            (pool,) = load(catalogue, [catalogue.training(self.record["train"])], "background").sets
            held = np.zeros(len(pool), bool)
            if self.record["val"] == HOLDOUT:
                held[kept.validation_in(pool, self.record, held_out=True)[0]] = True
            found = prints.prints_of(pool)
            return {"images": {"train": prints.as_text(found[~held]), "val": prints.as_text(found[held])}}
        return None

    def _built_in_source(self) -> DataSource:
        """A reader that only a model's file names is not imported for the sake of a remark."""
        fields = self.record["source"]
        if "root" not in fields or "." in fields.get("format", ""):
            raise UserError("The run's data cannot be read.")
        return DataSource(**fields)


def _any_in(labels: LabelSet, folder: str) -> bool:
    root = absolute(Path(folder).expanduser())
    return any(labels.path(index).is_relative_to(root) for index in range(len(labels)))
