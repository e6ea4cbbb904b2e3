"""What a run of `predict` found, in a few sentences."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from yolov3.inference.sources import Frame, Source, describe


@dataclass
class _Video:
    frames: int = 0
    frames_with: Counter[str] = field(default_factory=Counter)  # by class name
    most_at_once: Counter[str] = field(default_factory=Counter)


class Tally:
    """Still images' objects add up. A video's do not, since each frame shows the same ones again."""

    def __init__(self) -> None:
        self.images = self.frames = self.at_limit = 0
        self.objects = Counter[str]()
        self.videos: dict[Source, _Video] = defaultdict(_Video)

    def add(self, frame: Frame, counts: dict[str, int], at_limit: bool) -> None:
        self.at_limit += at_limit
        if frame.number is None:
            self.images += 1
            self.objects.update(counts)
        else:
            self.frames += 1
            video = self.videos[frame.source]
            video.frames += 1
            video.frames_with.update(counts.keys())
            video.most_at_once |= Counter(counts)

    def sentences(self) -> list[str]:
        lines = []
        for source, video in self.videos.items():
            seen = "; ".join(
                f"{name} in {frames:,} of them, at most {video.most_at_once[name]:,} at once"
                for name, frames in video.frames_with.most_common()
            )
            lines.append(f"Frames read from {describe(source)}: {video.frames:,}. Found: {seen or 'nothing'}.")
        if self.images or not self.videos:
            totals = ", ".join(f"{count} {name}" for name, count in self.objects.most_common())
            lines.append(f"Images read: {self.images}. Found: {totals or 'nothing'}.")
        return lines
