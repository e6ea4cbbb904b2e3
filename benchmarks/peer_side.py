"""Runs in the peer's own environment, through its public interface. `peer.py` calls it; it imports nothing of ours."""

import json
import os
import statistics
import sys
import time
from pathlib import Path

import cv2
import torch
from ultralytics import YOLO, settings

THREADS = len(os.sched_getaffinity(0))


def every_core(*_: object) -> None:
    """Left alone, it keeps one core free."""
    torch.set_num_threads(THREADS)


def train(model: str, data: str, images: list[str], size: int, seconds: float, seed: int, folder: str) -> dict:
    """With the settings that served it best: a RAM cache, and a step after every batch of 8."""
    network, starts, spent = YOLO(f"{model}.yaml"), [], []
    network.add_callback("on_train_start", every_core)
    network.add_callback("on_train_epoch_start", lambda _: starts.append(time.perf_counter()))
    network.add_callback("on_train_epoch_end", lambda _: spent.append(time.perf_counter() - starts[-1]))
    options = {"batch": 8, "nbs": 8, "cache": "ram", "pretrained": False, "val": False, "plots": False}
    network.train(data=data, imgsz=size, time=seconds / 3600, seed=seed, device="cpu", project=folder, **options)
    weights = str(network.trainer.last)
    trained = YOLO(weights)
    found = [
        trained(image, imgsz=size, conf=0.001, device="cpu", verbose=False)[0].boxes.data.tolist() for image in images
    ]
    return {"seconds": sum(spent), "epochs": len(spent), "weights": weights, "found": found}


def load(data: str, size: int, cache: bool, images: int, rounds: int) -> float:
    """Augmented images a second on one core: the median round, after one to warm up."""
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_yolo_dataset
    from ultralytics.data.utils import check_det_dataset

    described = check_det_dataset(data)
    dataset = build_yolo_dataset(get_cfg(overrides={"imgsz": size, "cache": cache}), described["train"], 8, described)
    cv2.setNumThreads(0)
    seconds = []
    for _ in range(1 + rounds):
        start = time.perf_counter()
        for first in range(0, images, 8):
            dataset.collate_fn([dataset[index % len(dataset)] for index in range(first, first + 8)])
        seconds.append(time.perf_counter() - start)
    return images / statistics.median(seconds[1:])


def latency(weights: str, images: list[str], size: int) -> dict[str, float]:
    """Median seconds from an array to boxes. Its export is given the images' own shape, as its PyTorch path pads to."""
    arrays = [cv2.imread(image) for image in images]
    shape = [-int(-side * size / max(arrays[0].shape[:2]) // 32) * 32 for side in arrays[0].shape[:2]]
    exported = YOLO(weights).export(format="openvino", imgsz=shape, device="cpu")
    medians = {}
    for name, network in {"PyTorch": YOLO(weights), "OpenVINO": YOLO(exported, task="detect")}.items():
        seconds = []
        for array in arrays * 2:
            every_core()
            start = time.perf_counter()
            network(array, imgsz=shape, device="cpu", verbose=False)
            seconds.append(time.perf_counter() - start)
        medians[name] = statistics.median(seconds[len(arrays) :])
    return medians


if __name__ == "__main__":
    settings.update({"sync": False})
    request = Path(sys.argv[2])
    answer = {"train": train, "load": load, "latency": latency}[sys.argv[1]](**json.loads(request.read_text()))
    request.write_text(json.dumps(answer))
