"""What a model costs to keep and to run."""

import statistics
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from yolov3.inference.backends import Backend, Settings, open_backend
from yolov3.inference.model_files import EXPORT_SUFFIXES, model_file
from yolov3.structures import Size

WARM_UP, LEAST_PASSES, MOST_PASSES, SECONDS = 3, 10, 200, 2.0


class Profile(NamedTuple):
    parameters: int | None  # None for an export, whose layers have been merged
    gflops: float | None  # likewise
    latency_ms: float  # of the network and its decoding, for one image
    passes: int  # that the latency is the median of
    size: Size
    runs_on: str


def profile(path: Path, settings: Settings) -> Profile:
    path = model_file(path)
    backend, _ = open_backend(path, settings)
    if path.suffix.lower() in EXPORT_SUFFIXES:
        parameters, gflops, runs_on = None, None, type(backend).__name__.removesuffix("Backend")
    else:
        parameters, gflops, runs_on = _in_torch(path, settings, backend)
    seconds = _timed_passes(backend)
    return Profile(
        parameters, gflops, 1000 * statistics.median(seconds), len(seconds), backend.spec.preprocessing.size, runs_on
    )


def _in_torch(path: Path, settings: Settings, backend: Backend) -> tuple[int, float, str]:
    """Counted on the network as it is trained: the back end's copy has lost its BatchNorm, and hides its kernels."""
    import torch

    from yolov3.hardware import PRECISIONS, keep_freed_memory
    from yolov3.inference.loading import load_model
    from yolov3.inference.torch_backend import TorchBackend
    from yolov3.models.cost import measure

    assert isinstance(backend, TorchBackend)
    keep_freed_memory()  # as `predict` does
    cost = measure(load_model(path, settings.cfg, settings.names, settings.trust)._replace(spec=backend.spec))
    precision = next(name for name, dtype in PRECISIONS.items() if dtype == backend.dtype)
    threads = f", threads={torch.get_num_threads()}" if backend.device.type == "cpu" else ""
    return cost.parameters, cost.gflops, f"{backend.device} ({precision}{threads})"


def _timed_passes(backend: Backend) -> list[float]:
    images = np.random.default_rng(0).integers(0, 256, (1, *backend.spec.preprocessing.size, 3), np.uint8)

    def timed() -> float:
        start = time.perf_counter()
        float(backend(images)[0, 0, 0])  # reading a number waits for an accelerator
        return time.perf_counter() - start

    for _ in range(WARM_UP):
        timed()
    seconds = [timed() for _ in range(LEAST_PASSES)]
    while sum(seconds) < SECONDS and len(seconds) < MOST_PASSES:
        seconds.append(timed())
    return seconds
