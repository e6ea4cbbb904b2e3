"""`yolov3 eval` on images that show no object. They have no AP, and every box is a false alarm."""

import argparse
import json
from collections import Counter
from pathlib import Path
from typing import Any

from rich.progress import track

from yolov3.cli.eval_runs import FILE_OPTIONS
from yolov3.cli.model_options import open_model
from yolov3.cli.scoring_data import scoring_data
from yolov3.console import console, say
from yolov3.data.source import open_backgrounds
from yolov3.errors import UserError
from yolov3.inference.detector import Detector
from yolov3.inference.sources import describe
from yolov3.postprocess import DISPLAY_CONF

FOR_LABELLED_DATA = (*FILE_OPTIONS, "split", "coco_limit", "classes", "images", "backgrounds")


def report_false_alarms(args: argparse.Namespace) -> int:
    """Counts the boxes that `predict` would show, at its threshold and not at the low one of scoring."""
    if asked := [name for name in FOR_LABELLED_DATA if getattr(args, name)]:
        raise UserError(f"{args.data} holds no labelled object, so --{asked[0].replace('_', '-')} does not apply.")
    if args.unlabelled == "skip":
        raise UserError(f"{args.data} holds no labelled object, so --unlabelled skip leaves nothing to score.")
    conf = DISPLAY_CONF if args.conf is None else args.conf
    backend, record = open_model(argparse.Namespace(**vars(args) | {"conf": conf}), for_scoring=True)
    labels = open_backgrounds(Path(args.data).expanduser())
    say(f"{args.data} holds no labelled object, so its {len(labels):,} images are taken to show none.")
    scoring_data(args, record).announce_trained_on(labels)
    indices = track(range(len(labels)), "Scoring", console=console, disable=not console.is_terminal)
    images = (labels.image(index, backend.spec.preprocessing.tones) for index in indices)
    per_image = [
        {"image": describe(labels.path(index)), "false_alarms": len(found), "detections": found.records()}
        for index, found in enumerate(Detector(backend).stream(images))
    ]
    result = _totals(per_image) | {"conf": conf, "per_image": per_image}
    if args.json:
        print(json.dumps(result))
    else:
        _print(result)
    return 0


def _totals(per_image: list[dict[str, Any]]) -> dict[str, Any]:
    boxes = [box for image in per_image for box in image["detections"]]
    return {
        "images": len(per_image),
        "false_alarms": len(boxes),
        "false_alarms_per_image": len(boxes) / len(per_image),
        "images_with_false_alarms": sum(image["false_alarms"] > 0 for image in per_image),
        "highest_score": max((box["score"] for box in boxes), default=None),
        "per_class": dict(Counter(box["class"] for box in boxes).most_common()),
    }


def _print(result: dict[str, Any]) -> None:
    for image in result["per_image"]:
        if boxes := image["detections"]:
            counts = _counted(dict(Counter(box["class"] for box in boxes).most_common()))
            print(f"{image['image']}: {counts} (scores up to {boxes[0]['score']:.2f})")
    print(
        f"False alarms above conf {result['conf']}: {result['false_alarms']:,}, or "
        f"{result['false_alarms_per_image']:.3g} per image, in {result['images_with_false_alarms']:,} of "
        f"{result['images']:,} images."
    )
    if result["false_alarms"]:
        print(f"By class: {_counted(result['per_class'])}. The highest score is {result['highest_score']:.3f}.")
        say("To teach a model that such images show nothing, train with data.backgrounds=FOLDER.")


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())
