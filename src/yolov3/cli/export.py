"""`yolov3 export`: write a model as ONNX, OpenVINO or Darknet files."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from yolov3.cli.data_options import DATA_HELP, add_data_options, given_options
from yolov3.cli.model_options import add_model_options, model_settings
from yolov3.cli.scoring_data import scoring_data
from yolov3.errors import UserError

if TYPE_CHECKING:
    from yolov3.export.exporter import Exported

CALIBRATION_IMAGES = 300


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("yolov3 export", description="Write a model as ONNX, OpenVINO or Darknet files.")
    add_model_options(parser, conf_default="0.25; only with --nms", runs=False)
    parser.add_argument("--format", required=True, choices=["onnx", "openvino", "darknet"])
    parser.add_argument(
        "--out", required=True, type=Path, metavar="PATH", help="a .onnx, .xml or .weights, or a folder"
    )
    parser.add_argument("--nms", action="store_true", help="add an output that holds the boxes left after NMS")
    parser.add_argument("--int8", action="store_true", help="quantise, calibrating on the training split of --data")
    parser.add_argument("--data", help=f"{DATA_HELP}, to score the export on (default for --int8: as in training)")
    parser.add_argument("--split", metavar="NAME", help="the split to score on (default: as for eval)")
    parser.add_argument("--calibration-split", metavar="NAME", help="default: the training split")
    parser.add_argument("--calibration-images", type=int, metavar="N", help=f"at most (default: {CALIBRATION_IMAGES})")
    add_data_options(parser)
    args = parser.parse_args(argv)
    data_options = args.split or given_options(args)
    for wrong, message in [
        (args.format == "darknet" and (args.int8 or args.nms), "Darknet files have neither --int8 nor --nms."),
        (args.format == "darknet" and args.max_detections, "Darknet files cannot record --max-detections."),
        (args.conf is not None and not args.nms, "--conf sets the threshold of --nms, which is off."),
        (args.calibration_images is not None and args.calibration_images < 1, "--calibration-images is at least 1."),
        ((args.calibration_split or args.calibration_images) and not args.int8, "Calibration is only for --int8."),
        (data_options and not (args.data or args.int8), "--split and the data set's options need --data."),
    ]:
        if wrong:
            raise UserError(message)
    return args


def run(argv: list[str]) -> int:
    args = parse(argv)

    from yolov3.console import say
    from yolov3.export.exporter import export_files, export_model
    from yolov3.export.int8 import Calibration
    from yolov3.inference.detector import DISPLAY_CONF
    from yolov3.inference.loading import load_trainable, model_file

    path, settings = model_file(args.model), model_settings(args)
    files = export_files(args.out, args.format, path.stem + ("-int8" if args.int8 else ""))
    beside = [] if path.suffix == ".ckpt" else [path.with_suffix(".cfg"), path.with_suffix(".names")]
    inputs = {file.resolve() for file in (path, args.cfg, args.names, *beside) if file and file.exists()}
    if overwritten := [file for file in files if file.resolve() in inputs]:
        raise UserError(f"The export would overwrite its own input {overwritten[0]}. Choose another --out.")
    model, validation = load_trainable(path, args.cfg, args.names, args.trust)
    model = model._replace(spec=replace(settings, conf=None).applied_to(model.spec))  # `eval` keeps its low threshold
    nms = replace(settings, conf=DISPLAY_CONF if args.conf is None else args.conf).applied_to(model.spec).postprocessing
    if args.nms and nms.diou_beta:
        raise UserError("This model's cfg asks for DIoU-NMS, which an export cannot hold. Add --plain-nms.")

    labels = calibration = None
    if args.data or args.int8:
        if not (args.data or validation):
            raise UserError("--int8 needs images to calibrate on: add --data DATA.")
        data = scoring_data(args, validation)
        labels = data.scored()
        if args.int8:
            images = data.for_calibration(args.calibration_split)
            calibration = Calibration(images, model.spec.preprocessing, args.calibration_images or CALIBRATION_IMAGES)
            say(f"Calibrating on {len(calibration):,} images of {images.name}.")
    print_result(export_model(model, files, nms if args.nms else None, calibration, labels), args.int8)
    return 0


def print_result(result: "Exported", int8: bool) -> None:
    for file in result.files:
        print(f"Wrote {file} ({file.stat().st_size:,} bytes)")
    pixels, probability = result.difference
    print(f"Largest difference from PyTorch: {pixels:.2g} px in a corner, {probability:.2g} in a probability")
    before, after = result.ap
    if before is not None and after is not None:
        print(f"AP: {before:.4f} in PyTorch, {after:.4f} {'in INT8' if int8 else 'exported'} ({after - before:+.4f})")
