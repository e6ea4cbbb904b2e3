"""Streaming frames from their sources, through a detector, to the writers.

A small network gains little from a second core, and reading, drawing and encoding gain nothing. So each of several
threads takes a batch through all of those steps, while the main thread decodes video and writes the results in order.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from rich.progress import MofNCompleteColumn, Progress

from yolov3.console import console
from yolov3.errors import UserError
from yolov3.images import stored_size
from yolov3.inference.detector import Detector
from yolov3.inference.pictures import as_rgb
from yolov3.inference.sources import Frame, Source, is_still
from yolov3.inference.tally import Tally
from yolov3.inference.threads import in_order, thread_budget
from yolov3.inference.video import video_frames
from yolov3.inference.writers import Writer

MOST_WORKERS = 4  # more would mostly wait for Python's lock
BATCH, BATCH_PIXELS = 4, 4_000_000  # a batch that the user did not choose ends at either
FEW_IMAGES = 16  # up to this many are done soonest one by one, with every core in the network


class Unread(NamedTuple):
    """A frame that waits for a worker."""

    frame: Frame
    picture: Path | np.ndarray  # a still image is decoded by the worker


class Result(NamedTuple):
    frame: Frame
    counts: dict[str, int]
    at_limit: bool
    rendered: list[Any]  # by each writer


def worker_count(sources: Sequence[Source]) -> int:
    """Cameras and streams get one, so that each frame is answered as soon as it arrives."""
    live = not all(isinstance(source, Path) for source in sources)
    few = len(sources) <= FEW_IMAGES and all(map(is_still, sources))
    return 1 if live or few else min(MOST_WORKERS, thread_budget())


class PredictionRun:
    """One pass over `sources`. One that cannot be read goes to `on_error`, and the rest go on."""

    def __init__(
        self,
        sources: Sequence[Source],
        on_error: Callable[[UserError], None],
        max_frames: int | None = None,
        batch_size: int | None = None,
    ) -> None:
        self.sources, self.on_error, self.max_frames, self.batch_size = sources, on_error, max_frames, batch_size
        self.workers, self.tally = worker_count(sources), Tally()
        self.bar = Progress(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            console=console,
            disable=not console.is_terminal,
            redirect_stdout=sys.stdout.isatty(),  # results that are piped must not end up on stderr
        )

    def run(self, detector: Detector, writers: Sequence[Writer], objectness: bool) -> None:
        def work(batch: list[Unread]) -> list[Result | UserError]:
            results: list[Result | UserError] = []
            frames, images = [], []
            for frame, picture in batch:
                try:
                    images.append(as_rgb(picture, detector.spec.preprocessing.tones))
                    frames.append(frame)
                except UserError as error:
                    results.append(error)
            for frame, found in zip(frames, detector.detect(images, objectness), strict=True):
                rendered = [writer.render(frame, found) for writer in writers]
                results.append(Result(frame, found.counts(), found.at_limit, rendered))
            return results

        with ExitStack() as stack:
            stack.enter_context(self.bar)
            if self.workers > 1:  # OpenCV's own threads would only take turns with ours
                stack.callback(cv2.setNumThreads, cv2.getNumThreads())
                cv2.setNumThreads(1)
            for results in stack.enter_context(closing(in_order(work, self._batches(), self.workers))):
                for result in results:
                    if isinstance(result, UserError):
                        self.on_error(result)
                        continue
                    for writer, rendered in zip(writers, result.rendered, strict=True):
                        writer.write(result.frame, rendered)
                    self.tally.add(result.frame, result.counts, result.at_limit)

    def _batches(self) -> Iterator[list[Unread]]:
        most = self.batch_size or (BATCH if self.workers > 1 else 1)
        batch, pixels = [], 0
        for unread in self._frames():
            batch.append(unread)
            pixels += 0 if self.batch_size or most == 1 else _pixels(unread.picture)
            if len(batch) == most or pixels >= BATCH_PIXELS:
                yield batch
                batch, pixels = [], 0
        if batch:
            yield batch

    def _frames(self) -> Iterator[Unread]:
        files = self.bar.add_task("Sources", total=len(self.sources))
        frames = self.bar.add_task("Frames", visible=False)
        for source in self.sources:
            if isinstance(source, Path) and is_still(source):
                yield Unread(Frame(source), source)
            else:
                try:
                    for frame, image in islice(video_frames(source), self.max_frames):
                        if frame.number == 0:
                            self.bar.reset(frames, total=frame.length or None, visible=True)
                        yield Unread(frame, image)
                        self.bar.advance(frames)
                except UserError as error:
                    self.on_error(error)
                self.bar.update(frames, visible=False)
            self.bar.advance(files)


def _pixels(picture: Path | np.ndarray) -> int:
    with suppress(UserError):  # the worker reports it
        height, width = stored_size(picture) if isinstance(picture, Path) else picture.shape[:2]
        return height * width
    return 0
