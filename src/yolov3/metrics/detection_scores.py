"""The scores as a torchmetrics Metric."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, distributed
from torchmetrics import Metric

from yolov3.metrics.evaluation import Evaluation
from yolov3.metrics.scores import score
from yolov3.structures import Prediction, Truth


class DetectionScores(Metric):
    """Gives one result however the images were shared between processes, ordered or repeated."""

    is_differentiable = False
    higher_is_better = True
    full_state_update = False

    def __init__(self, class_names: Sequence[str]) -> None:
        # torchmetrics' own sync cannot join an empty rank's state to the others', so `evaluation` gathers instead.
        # Its cache is off because a rank that answered from it would leave the others waiting.
        super().__init__(sync_on_compute=False, compute_with_cache=False)
        self.class_names = tuple(class_names)
        self._empty = Evaluation.of(class_names, [], [], []).arrays()
        for name in self._empty:
            self.add_state(name, default=[], dist_reduce_fx="cat")

    def update(self, indices: list[int], predictions: list[Prediction], truths: list[Truth]) -> None:
        """Add images by their positions in the label set. The state stays on the CPU."""
        for name, array in Evaluation.of(self.class_names, indices, predictions, truths).arrays().items():
            getattr(self, name).append(torch.from_numpy(array))

    def evaluation(self) -> Evaluation:
        """Every rank's images, once each, by index. Under DDP this is one collective, which all ranks must call."""
        arrays = {
            name: torch.cat(getattr(self, name)).cpu().numpy() if getattr(self, name) else empty
            for name, empty in self._empty.items()
        }
        if distributed.is_available() and distributed.is_initialized():
            ranks = [arrays] * distributed.get_world_size()
            distributed.all_gather_object(ranks, arrays)
            arrays = {name: np.concatenate([rank[name] for rank in ranks]) for name in arrays}
        joined = Evaluation.from_arrays(self.class_names, arrays)
        return joined.take(np.unique(joined.indices, return_index=True)[1])

    def compute(self) -> dict[str, Tensor]:
        """The summary scores, without those that are undefined."""
        summary = score(self.evaluation()).summary
        return {name: torch.tensor(value, dtype=torch.float64) for name, value in summary.items() if value is not None}
