"""Whether a sweep's winner leads by more than chance: between seeds, and between validation images."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from yolov3.analysis.bootstrap import RECALLS, draw_images, resampled_scores
from yolov3.analysis.sweep_table import Ranking, Setting
from yolov3.metrics import Evaluation


class Comparison(NamedTuple):
    rival: Setting
    lead: float
    seed_margin: float | None  # the lead that seeds alone exceed one time in twenty
    interval: tuple[float, float] | None  # 95% of the leads in `bootstrap_metric`, over resampled images

    @property
    def checks(self) -> list[bool | None]:
        """Whether the lead stands out from the seeds, and from the images. None where that cannot be told."""
        return [
            None if self.seed_margin is None else self.lead > self.seed_margin,
            None if self.interval is None else self.interval[0] > 0,
        ]

    @property
    def verdict(self) -> str:
        if all(self.checks):
            return "exceeds the noise"
        return "is within the noise" if False in self.checks else "is not established"


def bootstrap_metric(ranking: Ranking) -> str:
    name = ranking.metric.rpartition("/")[2]
    return name if name in RECALLS else "ap"


def compare_with_winner(ranking: Ranking) -> list[Comparison]:
    """Against the runner-up, and against the last, which tells whether the swept keys matter at all."""
    scored = [setting for setting in ranking.settings if setting.scores]
    if len(scored) < 2:
        return []
    winner, rivals = scored[0], [scored[1], *scored[2:][-1:]]
    metric, comparisons = bootstrap_metric(ranking), []
    best = _resample(winner, ranking.metric, metric)
    for rival in rivals:
        other, interval = _resample(rival, ranking.metric, metric), None
        if best and other and best.objects == other.objects:
            low, high = np.nanpercentile(best.scores - other.scores, [2.5, 97.5])
            interval = (float(low), float(high))
        lead = abs(np.mean(winner.scores) - np.mean(rival.scores))
        comparisons.append(Comparison(rival, float(lead), _seed_margin(scored, winner, rival), interval))
    return comparisons


def _seed_margin(settings: list[Setting], winner: Setting, rival: Setting) -> float | None:
    """A t test, with the variance between seeds pooled over all settings because each has so few."""
    freedom = sum(len(setting.scores) - 1 for setting in settings)
    if not freedom:
        return None
    variance = sum(np.var(setting.scores) * len(setting.scores) for setting in settings) / freedom
    t = float(stdtrit(freedom, 0.975))  # the inverse of Student's distribution, without the wait for scipy.stats
    return t * math.sqrt(variance * (1 / len(winner.scores) + 1 / len(rival.scores)))


class _Resampled(NamedTuple):
    objects: bytes  # equal for jobs that were scored on the same images
    scores: np.ndarray  # [draws], the mean over seeds


def _resample(setting: Setting, ranked_by: str, metric: str) -> _Resampled | None:
    objects, scores = set(), []
    for run in (job.run for job in setting.counted):
        files = {"val": run.evaluation, "best": run.best_evaluation, "test": run.test.evaluation}
        if not (file := files.get(ranked_by.partition("/")[0])) or not file.is_file():
            return None
        evaluation = Evaluation.load(file)
        if len(evaluation.indices) < 2 or not evaluation.required.any():
            return None
        objects.add(evaluation.truth_counts.tobytes() + evaluation.truths.xyxy.tobytes())
        scores.append(resampled_scores(evaluation, metric, draw_images(len(evaluation.indices))))
    return _Resampled(objects.pop(), np.mean(scores, axis=0)) if len(objects) == 1 else None
