"""Time and memory of indexing a COCO-sized data set, and a tenth of it, in each format.

    python benchmarks/indexing.py [--images 118000] [--formats coco voc yolo]

Every figure comes from a fresh process and leaves out Python's start. "first" has an empty cache and leaves out the
image check, which is shown apart; "later" is everything that opening the split again costs, including the remembered
check. The images are tiny, so the image check is much quicker than on photographs. "worker growth" is the private
memory that a worker of the training loader gains between the first tenth of an epoch and its end.
The sets are made in TMPDIR. On a slow disk, writing and deleting them takes far longer than what is measured.
"""

import argparse
import gc
import json
import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import psutil

from yolov3.data.augment.settings import AugmentSettings
from yolov3.data.index import loading
from yolov3.data.source import DataSource, open_split
from yolov3.spec import Preprocessing

BOXES_PER_IMAGE, SIDE = 860 / 118, 64
NAMES = [f"class {index}" for index in range(80)]
MIB = 2**20


def generate(root: Path, data_format: str, count: int) -> None:
    rng = np.random.default_rng(0)
    jpeg = cv2.imencode(".jpg", np.zeros((SIDE, SIDE, 3), np.uint8))[1].tobytes()
    for folder in ("images/train", "labels/train"):
        (root / folder).mkdir(parents=True)
    annotations = []
    for index, boxes in enumerate(rng.multinomial(round(count * BOXES_PER_IMAGE), np.full(count, 1 / count))):
        (root / f"images/train/{index:012}.jpg").write_bytes(jpeg)
        xywh = rng.uniform(2, SIDE / 2, (boxes, 4)).round(2).tolist()
        objects = list(zip(rng.integers(len(NAMES), size=boxes).tolist(), xywh, strict=True))
        if data_format == "coco":
            annotations += [coco_annotation(index, *entry) for entry in objects]
        elif data_format == "voc":
            (root / f"labels/train/{index:012}.xml").write_text(voc_file(index, objects))
        else:
            (root / f"labels/train/{index:012}.txt").write_text("".join(yolo_row(*entry) for entry in objects))
    if data_format == "coco":
        images = [{"id": i, "file_name": f"{i:012}.jpg", "width": SIDE, "height": SIDE} for i in range(count)]
        categories = [{"id": index, "name": name} for index, name in enumerate(NAMES)]
        document = {"images": images, "annotations": annotations, "categories": categories}
        (root / "labels/instances_train.json").write_text(json.dumps(document))
    elif data_format == "yolo":
        (root / "data.yaml").write_text(json.dumps({"train": "images/train", "names": NAMES}))


def coco_annotation(image: int, label: int, box: list[float]) -> dict:
    return {"image_id": image, "category_id": label, "bbox": box, "area": round(box[2] * box[3], 2), "iscrowd": 0}


def voc_file(image: int, objects: list) -> str:
    rows = "".join(
        f"<object><name>{NAMES[label]}</name><pose>Unspecified</pose><truncated>0</truncated><difficult>0</difficult>"
        f"<bndbox><xmin>{x:.0f}</xmin><ymin>{y:.0f}</ymin><xmax>{x + w:.0f}</xmax><ymax>{y + h:.0f}</ymax></bndbox>"
        "</object>\n"
        for label, (x, y, w, h) in objects
    )
    size = f"<size><width>{SIDE}</width><height>{SIDE}</height></size>"
    return f"<annotation><filename>{image:012}.jpg</filename>{size}\n{rows}</annotation>"


def yolo_row(label: int, box: list[float]) -> str:
    x, y, w, h = (value / SIDE for value in box)
    return f"{label} {x + w / 2:.6f} {y + h / 2:.6f} {w:.6f} {h:.6f}\n"


def measure(root: Path) -> dict[str, float]:
    check_images, checking = loading.check_images, np.zeros(2)

    def clocks() -> np.ndarray:
        return np.array([time.perf_counter(), time.process_time()])

    def timed_check(*arguments):
        before, result = clocks(), check_images(*arguments)
        checking[:] += clocks() - before
        return result

    loading.check_images = timed_check
    start = clocks()
    labels = open_split(DataSource(root=str(root)), "train")
    (wall, cpu), peak = clocks() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux: KiB
    times = {"wall": wall, "cpu": cpu, "check_wall": checking[0], "check_cpu": checking[1]}
    return {**times, "peak": peak, "boxes": len(labels.objects.xyxy)}


def worker_growth(root: Path) -> float:
    from torch.utils.data import DataLoader

    from yolov3.data.train_batches import BatchPlan, TrainBatches

    labels = open_split(DataSource(root=str(root)), "train")
    count, size = len(labels) // 64, Preprocessing(size=(SIDE, SIDE))
    batches = TrainBatches(labels, size, AugmentSettings(flip=0.5), BatchPlan(0, 64, count, count))
    private = []
    gc.freeze()  # as training does; otherwise a worker's first full collection copies every imported object
    for number, _ in enumerate(DataLoader(batches, batch_size=None, num_workers=2, multiprocessing_context="fork")):
        if number in (count // 10, count - 1):
            private.append(max(worker.memory_full_info().uss for worker in psutil.Process().children()))
    return (private[1] - private[0]) / MIB


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--images", type=int, default=118_000)
    parser.add_argument("--formats", nargs="+", choices=["coco", "voc", "yolo"], default=["coco", "voc", "yolo"])
    args = parser.parse_args()
    print("| format | images | boxes | first (CPU) | later (CPU) | image check (both) | peak (both) | worker growth |")
    print("|---" * 8 + "|")
    for data_format in args.formats:
        for count in (args.images // 10, args.images):
            with tempfile.TemporaryDirectory() as scratch:
                root, os.environ["YOLOV3_CACHE"] = Path(scratch, "data"), str(Path(scratch, "cache"))
                in_new_process(generate, root, data_format, count)
                first, later = in_new_process(measure, root), in_new_process(measure, root)
                # Workers see the same arrays whatever the format was.
                growth = f"{in_new_process(worker_growth, root):.1f} MiB" if data_format == args.formats[0] else ""
            print(
                f"| {data_format} | {count:,} | {first['boxes']:,} "
                f"| {first['wall'] - first['check_wall']:.1f} s ({first['cpu'] - first['check_cpu']:.1f}) "
                f"| {later['wall']:.2f} s ({later['cpu']:.2f}) "
                f"| {first['check_wall']:.1f}, {later['check_wall']:.2f} s "
                f"| {first['peak']:.0f}, {later['peak']:.0f} MiB | {growth} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
