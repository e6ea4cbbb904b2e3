"""Full YOLOv3 at 416x416 on the CPU: image in to boxes out, against a plain float32 eager forward pass.

Run `python benchmarks/inference.py`. It needs the openvino extra, and takes about two minutes on two cores.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import torch

from yolov3 import Detector
from yolov3.data.source import SHAPES, DataSource, open_training_split
from yolov3.export.formats import write_onnx, write_openvino
from yolov3.export.int8 import Calibration
from yolov3.hardware import pick_precision
from yolov3.models.build import Model, build_model
from yolov3.spec import ModelSpec, Preprocessing
from yolov3.storage.checkpoint import checkpoint_contents, write_contents
from yolov3.storage.darknet.official import STOCK_HEADS, native

BASELINE = "plain float32 eager, forward pass only"
EQUAL_WORK = 3200  # the side of two matrices whose product takes the network's 65.9 GFLOP


def full_model(example: torch.Tensor) -> Model:
    """80 classes and random weights, with BatchNorm statistics that give activations a trained network's scale."""
    torch.manual_seed(0)
    names, preprocessing = tuple(map(str, range(80))), Preprocessing(size=(416, 416))
    model = build_model(
        ModelSpec(architecture=native(), class_names=names, heads=STOCK_HEADS, preprocessing=preprocessing)
    )
    torch.optim.swa_utils.update_bn([example], model.network)
    model.network.eval()
    return model


def contenders(folder: Path, everything: bool) -> dict[str, Callable[[], object]]:
    labels = open_training_split(DataSource(root=SHAPES))
    image = cv2.resize(labels.image(0), (640, 480))
    example = torch.from_numpy(cv2.resize(image, (416, 416))).permute(2, 0, 1)[None].contiguous() / 255
    model = full_model(example)
    calibration = Calibration(labels, model.spec.preprocessing, 4)

    files = {f"Detector, default ({pick_precision(torch.device('cpu'))})": folder / "model.ckpt"}
    write_contents(checkpoint_contents(model, {}), folder / "model.ckpt")
    exports = [("OpenVINO INT8", "int8.xml", write_openvino, calibration)]
    if everything:
        exports += [
            ("OpenVINO", "float.xml", write_openvino, None),
            ("ONNX Runtime", "float.onnx", write_onnx, None),
            ("ONNX Runtime INT8", "int8.onnx", write_onnx, calibration),
        ]
    for name, file, write, images in exports:
        write(model, folder / file, None, images)
        files[f"Detector, {name}"] = folder / file

    detectors = {name: Detector.load(file, device="cpu") for name, file in files.items()}
    forward = torch.inference_mode()(lambda: model.network(example))
    runs = {BASELINE: forward} | {name: lambda d=detector: d(image) for name, detector in detectors.items()}
    if everything:
        matrix = torch.randn(EQUAL_WORK, EQUAL_WORK).to(pick_precision(torch.device("cpu")))
        runs["as much arithmetic in one matrix product"] = lambda: matrix @ matrix
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--all", action="store_true", help="also time the other exports, and the arithmetic alone")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        runs = contenders(Path(folder), args.all)
        seconds: dict[str, list[float]] = {name: [] for name in runs}
        for _ in range(args.rounds):  # in turns, so that a busy moment slows all alike
            for name, run in runs.items():
                run()  # untimed: it warms the caches, and lets the previous runtime's threads go to sleep
                start = time.perf_counter()
                run()
                seconds[name].append(time.perf_counter() - start)
    medians = {name: statistics.median(values) for name, values in seconds.items()}
    capability = torch.backends.cpu.get_cpu_capability()
    print(f"torch {torch.__version__}, {capability}, {torch.get_num_threads()} threads, median of {args.rounds}")
    for name, median in medians.items():
        print(f"{name:<42}{1000 * median:7.0f} ms{medians[BASELINE] / median:7.2f}x")


if __name__ == "__main__":
    main()
