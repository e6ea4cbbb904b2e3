"""The image files behind an evaluation, which may have moved or changed since it was made."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from yolov3.analysis.privacy import short_paths
from yolov3.errors import UserError
from yolov3.images import Tones, read_image
from yolov3.structures import Size


@dataclass(frozen=True)
class ScoredImages:
    """Each sequence is in the order of the label set, to which an evaluation's indices point."""

    roots: Sequence[str]  # each data set's folder or label file
    paths: Sequence[str]
    orient: Sequence[bool]
    sizes: Sequence[Size] | None  # when they were scored; None if that was not recorded
    white_level: int | None = None  # of the data set's 16-bit images
    scored_at: float = float("inf")  # a time as in `st_mtime`

    @cached_property
    def names(self) -> list[str]:
        """From the data set's folder, or else as much of each path as tells the files apart."""
        root = Path(self.roots[0]).expanduser().absolute() if len(self.roots) == 1 else None
        if root and root not in Path.home().parents:
            prefix = f"{root.parent if root.is_file() else root}{os.sep}"
            if all(path.startswith(prefix) for path in self.paths):
                return [path.removeprefix(prefix) for path in self.paths]
        shown = short_paths(self.paths, least=2)
        return [shown[path] for path in self.paths]

    def read(self, index: int) -> np.ndarray | None:
        """None if the file is gone, or if it has been written since and there is no size to check it against."""
        path = Path(self.paths[index])
        try:
            if self.sizes is None and path.stat().st_mtime > self.scored_at:
                return None
            return read_image(path, self.orient[index], Tones(self.white_level))
        except (UserError, OSError):
            return None
