"""Training from scratch beside Ultralytics: time to its score, the score after its time, and latency.

    python benchmarks/time_to_accuracy.py BCCD_FOLDER --peer PYTHON

Each peer model gets `--seconds`. We then train for more and more epochs, each a whole run with its own schedule,
until we match the best peer. Scores are the final epoch's, from one evaluator; times leave validation out; both are
medians over the seeds. The defaults take over an hour on two cores.
"""

import argparse
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ours import train
from peer import add_peer_option, ask, write_yolo_copy
from plain import median_seconds

from yolov3 import Detector
from yolov3.data.labels import LabelSet
from yolov3.data.source import DataSource, open_splits
from yolov3.export.formats import write_openvino
from yolov3.metrics import Evaluation, score
from yolov3.storage.checkpoint import load_checkpoint
from yolov3.structures import Prediction

SIZE = 320
HOPELESS = 0.05  # a peer this far below the best so far gets no more seeds; seeds span up to 0.04
TIME_SHARE = 0.85  # of the peer's time, which our longest run aims at so that it does not go over


class Result(NamedTuple):
    ap: float
    seconds: float
    weights: str


def summarised(name: str, results: list[Result]) -> Result:
    ap, seconds = (statistics.median(result[field] for result in results) for field in (0, 1))
    print(
        f"{name:<26}ap {ap:.3f}{seconds:6.0f} s   seeds: {' '.join(f'{result.ap:.3f}' for result in results)}",
        flush=True,
    )
    return Result(ap, seconds, results[0].weights)


def peer_result(args: argparse.Namespace, scratch: Path, data: str, val: LabelSet, model: str, best: float) -> Result:
    indices, results = range(len(val)), []
    for seed in range(args.seeds):
        request = {"model": model, "data": data, "size": SIZE, "seconds": args.seconds, "seed": seed}
        images = [str(val.path(index)) for index in indices]
        answer = ask(args.peer, scratch, "train", **request, images=images, folder=str(scratch / "peer"))
        rows = [np.array(found, np.float32).reshape(-1, 6) for found in answer["found"]]
        predictions = [Prediction(row[:, :4], row[:, 4], row[:, 5].astype(np.int64)) for row in rows]
        evaluation = Evaluation.of(val.class_names, indices, predictions, [val.truth(index) for index in indices])
        results.append(Result(score(evaluation).summary["ap"], answer["seconds"], answer["weights"]))
        if max(result.ap for result in results) < best - HOPELESS:
            break
    return summarised(f"{model}, {answer['epochs']} epochs", results)


def our_result(args: argparse.Namespace, scratch: Path, epochs: int) -> Result:
    results = []
    for seed in range(args.seeds):
        data = [f"data.root={args.data}", f"data.train={args.train}", f"data.val={args.val}", f"data.image_size={SIZE}"]
        length = [
            f"trainer.max_epochs={epochs}",
            f"trainer.check_val_every_n_epoch={epochs}",
            "trainer.accelerator=cpu",
        ]
        run = train(
            Path(tempfile.mkdtemp(dir=scratch)), "experiment=fast", "weights=null", f"seed={seed}", *data, *length
        )
        summary = run.read_summary()
        results.append(Result(summary["val/ap"], summary["train_seconds"], str(run.last)))
    return summarised(f"ours, {epochs} epochs", results)


def compare_latency(args: argparse.Namespace, scratch: Path, val: LabelSet, peer: Result, ours: Result) -> None:
    indices = range(min(50, len(val)))
    images = [str(val.path(index)) for index in indices]
    theirs = ask(args.peer, scratch, "latency", weights=peer.weights, images=images, size=SIZE)
    write_openvino(load_checkpoint(Path(ours.weights)).model, scratch / "ours.xml", None, None)
    for name, file in {"PyTorch": ours.weights, "OpenVINO": scratch / "ours.xml"}.items():
        detector, arrays = Detector.load(file, device="cpu"), iter([val.image(index) for index in indices] * 2)
        seconds = median_seconds(
            lambda run=detector, arrays=arrays: run(next(arrays)), len(indices), warmup=len(indices)
        )
        print(f"{name}: peer {1000 * theirs[name]:.1f} ms, ours {1000 * seconds:.1f} ms, {theirs[name] / seconds:.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    add_peer_option(parser)
    parser.add_argument("--train", default="trainval")
    parser.add_argument("--val", default="test")
    parser.add_argument("--models", nargs="+", default=["yolo11n", "yolo26n", "yolov3-tiny"])
    parser.add_argument("--seconds", type=float, default=360)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--epochs", type=int, nargs="+", default=[4, 6, 8, 11, 15, 20, 30], help="our lengths to try")
    args = parser.parse_args()
    splits = open_splits(DataSource(root=args.data), args.train, args.val)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        data = write_yolo_copy(scratch / "data", *splits)
        peer = Result(-1, 0, "")
        for model in args.models:
            peer = max(peer, peer_result(args, scratch, data, splits.val, model, peer.ap))
        for epochs in args.epochs:
            if (ours := our_result(args, scratch, epochs)).ap >= peer.ap:
                print(f"The best peer's ap is reached {peer.seconds / ours.seconds:.1f}x sooner.")
                break
        else:
            print("The best peer's ap is not reached.")
        matching = ours
        ours = our_result(args, scratch, int(TIME_SHARE * epochs * peer.seconds / ours.seconds))
        print(
            f"After {ours.seconds / peer.seconds:.0%} of its time our ap is {ours.ap - peer.ap:+.3f} from it.",
            flush=True,
        )
        compare_latency(args, scratch, splits.val, peer, matching)


if __name__ == "__main__":
    main()
