"""Streaming frames from their sources, through a detector, to the writers."""

import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from rich.progress import MofNCompleteColumn, Progress

from yolov3.console import console
from yolov3.errors import UserError
from yolov3.inference.detector import Detector
from yolov3.inference.sources import Frame, Source, read_frames
from yolov3.inference.writers import Write


class PredictionRun:
    """One pass over `sources`. One that cannot be read goes to `on_error`, and the rest go on."""

    def __init__(
        self, sources: Sequence[Source], on_error: Callable[[UserError], None], max_frames: int | None
    ) -> None:
        self.sources, self.on_error, self.max_frames = sources, on_error, max_frames
        self.frames, self.totals = 0, Counter[str]()
        self.waiting: deque[Frame] = deque()  # read, but not yet answered by the detector
        self.bar = Progress(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            console=console,
            disable=not console.is_terminal,
            redirect_stdout=sys.stdout.isatty(),  # results that are piped must not end up on stderr
        )

    def run(self, detector: Detector, writers: Sequence[Write], objectness: bool) -> None:
        with self.bar:
            for found in detector.stream(self._images(), objectness):
                frame = self.waiting.popleft()
                for write in writers:
                    write(frame, found)
                self.frames += 1
                self.totals.update(found.names)

    def _images(self) -> Iterator[np.ndarray]:
        files, frames = (
            self.bar.add_task("Sources", total=len(self.sources)),
            self.bar.add_task("Frames", visible=False),
        )
        for source in self.sources:
            try:
                for frame in read_frames(source, self.max_frames):
                    if frame.number == 0:
                        self.bar.reset(frames, total=frame.length or None, visible=True)
                    self.waiting.append(frame)
                    yield frame.image
                    self.bar.advance(frames)
            except UserError as error:
                self.on_error(error)
            self.bar.update(frames, visible=False)
            self.bar.advance(files)
