"""`yolov3 export`: write a model as ONNX, OpenVINO or Darknet files."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from yolov3.cli.data_options import DATA_HELP, add_data_options, given_options
from yolov3.cli.model_options import add_model_options, add_multi_label_option, model_settings
from yolov3.cli.scoring_data import scoring_data
from yolov3.errors import UserError

if TYPE_CHECKING:
    from yolov3.export.exporter import Exported

CALIBRATION_IMAGES = 300


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("yolov3 export", description="Write a model as ONNX, OpenVINO or Darknet files.")
    add_multi_label_option(add_model_options(parser, conf_default="0.25; only with --nms", runs=False))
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
    data_options = args.split or given_options(args).keys() - {"encoding"}
    for wrong, message in [
        (args.format == "darknet" and (args.int8 or args.nms), "Darknet files have neither --int8 nor --nms."),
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
    from yolov3.data.index.record import shareable
    from yolov3.export.exporter import export_files, export_model
    from yolov3.export.int8 import Calibration
    from yolov3.inference.backends import refuse_idle_encoding
    from yolov3.inference.loading import load_trainable
    from yolov3.inference.model_files import model_file, model_inputs
    from yolov3.postprocess import DISPLAY_CONF
    from yolov3.storage.outputs import Outputs

    path, settings = model_file(args.model), model_settings(args)
    if not (args.data or args.int8):
        refuse_idle_encoding(path, settings)
    files, inputs = export_files(args.out, args.format, path, args.int8), model_inputs(path, args.cfg, args.names)
    model, validation = load_trainable(path, args.cfg, args.names, args.trust, args.encoding)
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
        inputs += data.given.places()
        if args.int8:
            images = data.for_calibration(args.calibration_split)
            calibration = Calibration(images, model.spec.preprocessing, args.calibration_images or CALIBRATION_IMAGES)
            say(f"Calibrating on {len(calibration):,} images of {images.name}.")
    result = export_model(
        model, files, Outputs(inputs), nms if args.nms else None, calibration, labels, shareable(validation)
    )
    print_result(result, args.int8)
    return 0


def print_result(result: "Exported", int8: bool) -> None:
    for file in result.files:
        print(f"Wrote {file} ({file.stat().st_size:,} bytes)")
    pixels, probability = result.difference
    print(f"Largest difference from PyTorch: {pixels:.2g} px in a corner, {probability:.2g} in a probability")
    before, after = result.ap
    if before is not None and after is not None:
        print(f"AP: {before:.4f} in PyTorch, {after:.4f} {'in INT8' if int8 else 'exported'} ({after - before:+.4f})")
