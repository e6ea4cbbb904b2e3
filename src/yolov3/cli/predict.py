"""`yolov3 predict`: find objects in images, videos, a camera or a stream."""

from __future__ import annotations

import argparse
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from yolov3.cli.data_options import add_encoding_option, name_list
from yolov3.cli.main import EXIT_INTERRUPTED
from yolov3.cli.model_options import add_model_options, add_multi_label_option, model_settings, open_model
from yolov3.errors import UserError, did_you_mean

if TYPE_CHECKING:
    from yolov3.inference.output_paths import ResultFolder
    from yolov3.inference.tally import Tally
    from yolov3.inference.writers import Writer

OUTPUTS = ("media", "json", "yolo", "voc", "coco", "images", "crops", "counts", "heatmaps")
EXIT_SOME_UNREADABLE = 1


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "yolov3 predict", description="Find objects in images, videos, a camera or a stream."
    )
    add_multi_label_option(add_model_options(parser, conf_default="0.25"))
    parser.set_defaults(conf=0.25)
    parser.add_argument(
        "sources", nargs="+", metavar="SOURCE", help="image, video, folder, pattern, camera index or stream URL"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="where files go (default: a new outputs/predict*)")
    parser.add_argument("--save", type=_outputs, metavar="A,B", help=f"any of {','.join(OUTPUTS)} (default: media)")
    parser.add_argument("--only", type=name_list, metavar="CLASS,...", help="keep only these classes")
    parser.add_argument("--json", action="store_true", help="print the boxes as JSON; on its own it writes no files")
    parser.add_argument("--max-frames", type=int, metavar="N", help="read at most this many of each video or stream")
    parser.add_argument("--batch-size", type=int, metavar="N", help="images or tiles a pass; more helps on a GPU")
    add_encoding_option(parser)
    args = parser.parse_intermixed_args(argv)
    if args.max_frames is not None and args.max_frames < 1:
        parser.error("--max-frames must be at least 1")
    args.save = args.save or ([] if args.json and not args.out else ["media"])
    return args


def run(argv: list[str]) -> int:
    args = parse(argv)

    from yolov3.console import say
    from yolov3.inference.backends import refuse_idle_encoding
    from yolov3.inference.detector import Detector
    from yolov3.inference.model_files import model_file
    from yolov3.inference.output_paths import ResultFolder, unused_folder
    from yolov3.inference.predict import PredictionRun
    from yolov3.inference.sources import find_sources

    refuse_idle_encoding(args.model, model_settings(args))
    errors: list[str] = []

    def skip(error: UserError) -> None:
        errors.append(str(error))
        say(f"Skipped: {error}", "yellow")

    job = PredictionRun(find_sources(args.sources, skip), skip, args.max_frames, args.batch_size)
    if not job.sources:
        raise UserError("There is nothing to read.")
    detector = Detector(open_model(args, callers=job.workers)[0], args.batch_size, args.only)
    out = args.out or unused_folder(Path("outputs/predict"))
    folder, status = ResultFolder(out, job.sources, model_file(args.model), args.sources), 0
    writers = _writers(args, folder, detector.class_names)
    for writer in writers:
        for output in writer.planned():
            folder.is_free(output)
    with ExitStack() as open_files:
        for writer in writers:
            writer.start(open_files)
        try:
            job.run(detector, writers, objectness="heatmaps" in args.save)
        except KeyboardInterrupt:  # the way to stop a camera: finish the files, so that they open
            status = EXIT_INTERRUPTED
        except BrokenPipeError:  # as after `| head`: nobody reads any more
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            status = EXIT_INTERRUPTED
    _summarise(job.tally, folder, bool(args.save), detector.spec.postprocessing.max_detections)
    if errors:
        say(f"Sources that could not be read: {len(errors)}.", "yellow")
    return status or (EXIT_SOME_UNREADABLE if errors else 0)


def _writers(args: argparse.Namespace, folder: ResultFolder, class_names: tuple[str, ...]) -> list[Writer]:
    from yolov3.inference import pre_labels, writers

    kinds = {
        "media": writers.Media,
        "json": writers.JsonFile,
        "yolo": pre_labels.Yolo,
        "voc": pre_labels.Voc,
        "coco": pre_labels.Coco,
        "images": pre_labels.Images,
        "crops": writers.Crops,
        "counts": writers.Counts,
        "heatmaps": writers.Heatmaps,
    }
    chosen = [*(kinds[name] for name in args.save), writers.PrintedJson if args.json else writers.PrintedLines]
    return [kind(folder, class_names, args.max_frames) for kind in chosen]


def _summarise(tally: Tally, folder: ResultFolder, saved: bool, max_detections: int) -> None:
    from yolov3.class_names import listing
    from yolov3.console import say

    where = f" Saved in {folder.folder}" if saved and (tally.images or tally.frames) else ""
    say("\n".join(tally.sentences()) + where)
    if folder.kept:
        say(f"Left as they are, since they were edited: {listing(sorted(map(str, folder.kept)), 3)}.", "yellow")
    if tally.at_limit:
        say(
            f"The limit of {max_detections:,} boxes was reached in {tally.at_limit:,} of the images, so objects may "
            "be missing. Raise it with --max-detections.",
            "yellow",
        )


def _outputs(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in OUTPUTS:
            raise argparse.ArgumentTypeError(
                f"{name!r} is not one of {','.join(OUTPUTS)}.{did_you_mean(name, OUTPUTS)}"
            )
    if {"voc", "coco"} & set(names):  # these labels name their images
        names.append("images")
    return sorted(set(names), key=OUTPUTS.index)
