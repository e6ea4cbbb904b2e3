"""`yolov3 predict` beside an earlier version of this package, and `Detector` beside Ultralytics YOLO11n.

    python benchmarks/predict.py MODEL DATA [--baseline SRC] [--peer PYTHON]

MODEL is a run of `experiment=fast` on DATA. SRC is the `src` folder of the earlier version, which must be able to open
MODEL. The two sides take turns, and each figure is a median.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

import cv2
from peer import ask, write_yolo_copy
from plain import median_seconds

import yolov3
from yolov3.data.labels import LabelSet
from yolov3.data.source import DataSource, open_training_split

OURS = Path(yolov3.__file__).parents[1]
IMAGES, FRAMES, PEER_TRAINING_SECONDS = 1000, 300, 10
# Runs the command on one image to start up, and then prints how long it takes over the real source.
WITHOUT_START_UP = """
import sys, time
from yolov3.cli.main import main
model, first, source, out = sys.argv[1:]
for name, folder in ((first, "first"), (source, "timed")):
    start = time.perf_counter()
    try:
        main(["predict", model, name, "--out", f"{out}/{folder}"])
    except SystemExit as end:
        assert end.code == 0
print(time.perf_counter() - start)
"""


def run(package: Path, *arguments: object) -> tuple[float, str]:
    """The seconds that Python takes with this version of the package, and what it prints."""
    start, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(package)}
    done = subprocess.run([sys.executable, *map(str, arguments)], env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start, done.stdout


def show(work: str, turns: list[list[float]], unit: str = "s") -> None:
    theirs, ours = map(statistics.median, zip(*turns, strict=True))
    print(f"{work:<46}{theirs:7.2f} {unit:<3}{ours:7.2f} {unit:<3}{theirs / ours:6.2f}x", flush=True)


def write_sources(labels: LabelSet, scratch: Path) -> dict[str, Path]:
    """The data's images over and over, and a video that pans across some of them."""
    (scratch / "images").mkdir()
    for number in range(IMAGES):
        path = labels.path(number % len(labels))
        shutil.copyfile(path, scratch / "images" / f"{number}{path.suffix}")
    video = cv2.VideoWriter(str(scratch / "clip.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 30, (1280, 720))
    for shot in range(FRAMES // 30):
        scene = cv2.resize(labels.image(shot % len(labels))[..., ::-1], (1400, 1050))
        for step in range(0, 120, 4):
            video.write(scene[step : step + 720, step : step + 1280])
    video.release()
    return {f"{IMAGES:,} images": scratch / "images", f"{FRAMES} frames of 720p video": scratch / "clip.mp4"}


def beside_baseline(args: argparse.Namespace, labels: LabelSet, scratch: Path) -> None:
    versions, image = (args.baseline.absolute(), OURS), labels.path(0)

    def fresh() -> str:
        return tempfile.mkdtemp(dir=scratch)

    for kind, name in {"onnx": "model.onnx", "openvino": "model.xml"}.items():
        run(versions[0], "-m", "yolov3", "export", args.model, "--format", kind, "--out", scratch / name)
        command = ("-m", "yolov3", "predict", scratch / name, image, "--out")
        show(
            f"One image with {name}, with start-up",
            [[run(v, *command, fresh())[0] for v in versions] for _ in range(3)],
        )
    for work, source in write_sources(labels, scratch).items():
        command = ("-c", WITHOUT_START_UP, args.model, image, source)
        turns = [[float(run(v, *command, fresh())[1].split()[-1]) for v in versions] for _ in range(args.rounds)]
        show(f"{work}, without start-up", turns)


def beside_peer(args: argparse.Namespace, labels: LabelSet, scratch: Path) -> None:
    """Both run in OpenVINO's default precision. The peer is hardly trained, so it has few boxes to suppress."""
    run(OURS, "-m", "yolov3", "export", args.model, "--format", "openvino", "--out", scratch / "ours.xml")
    detector, few = yolov3.Detector.load(scratch / "ours.xml"), labels.take(range(min(50, len(labels))), "few")
    size, data = max(detector.spec.preprocessing.size), write_yolo_copy(scratch / "data", few, few)
    training = {"data": data, "seconds": PEER_TRAINING_SECONDS, "seed": 0, "folder": str(scratch / "peer")}
    weights = ask(args.peer, scratch, "train", model="yolo11n", images=[], size=size, **training)["weights"]
    paths, arrays = [str(few.path(index)) for index in range(len(few))], cycle(map(few.image, range(len(few))))
    turns = []
    for _ in range(args.rounds):
        theirs = ask(args.peer, scratch, "latency", weights=weights, images=paths, size=size)["OpenVINO"]
        ours = median_seconds(lambda: detector(next(arrays)), len(few), warmup=len(few))
        turns.append([1000 * theirs, 1000 * ours])
    show("Array to boxes on OpenVINO, beside YOLO11n", turns, "ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("data")
    parser.add_argument("--baseline", type=Path, metavar="SRC")
    parser.add_argument("--peer", type=Path, metavar="PYTHON", help="of an environment that has ultralytics")
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    if not (args.baseline or args.peer):
        parser.error("give --baseline, --peer or both")
    labels = open_training_split(DataSource(root=args.data))
    print(f"{'':<46}{'theirs':>7}{'ours':>11}")
    with tempfile.TemporaryDirectory() as scratch:
        if args.baseline:
            beside_baseline(args, labels, Path(scratch))
        if args.peer:
            beside_peer(args, labels, Path(scratch))


if __name__ == "__main__":
    main()
