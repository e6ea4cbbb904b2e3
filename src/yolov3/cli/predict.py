"""`yolov3 predict`: find objects in images, videos or a camera."""

import argparse
import os
import sys
from contextlib import ExitStack
from pathlib import Path

from yolov3.cli.main import EXIT_INTERRUPTED
from yolov3.cli.model_options import add_model_options, model_settings
from yolov3.errors import UserError, did_you_mean

OUTPUTS = ("media", "json", "yolo", "crops", "counts", "heatmaps")
EXIT_SOME_UNREADABLE = 1


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("yolov3 predict", description="Find objects in images, videos or a camera.")
    add_model_options(parser, conf_default="0.25")
    parser.set_defaults(conf=0.25)
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help="image, video, folder, pattern or camera index")
    parser.add_argument("--out", type=Path, metavar="DIR", help="where files go (default: a new outputs/predict*)")
    parser.add_argument("--save", type=_outputs, metavar="A,B", help=f"any of {','.join(OUTPUTS)} (default: media)")
    parser.add_argument("--json", action="store_true", help="print the boxes as JSON; on its own it writes no files")
    parser.add_argument("--max-frames", type=int, metavar="N", help="read at most this many of a video or camera")
    parser.add_argument("--batch-size", type=int, default=1, metavar="N", help="images a pass; more helps on a GPU")
    args = parser.parse_intermixed_args(argv)
    if args.max_frames is not None and args.max_frames < 1:
        parser.error("--max-frames must be at least 1")
    args.save = args.save or ([] if args.json and not args.out else ["media"])
    return args


def run(argv: list[str]) -> int:
    args = parse(argv)

    from yolov3.console import say
    from yolov3.hardware import keep_freed_memory
    from yolov3.inference.backends import open_backend
    from yolov3.inference.detector import Detector
    from yolov3.inference.output_paths import OutputPaths, unused_folder
    from yolov3.inference.predict import PredictionRun
    from yolov3.inference.sources import find_sources
    from yolov3.inference.writers import WRITERS, json_list, summary_lines

    errors: list[str] = []

    def skip(error: UserError) -> None:
        errors.append(str(error))
        say(f"Skipped: {error}", "yellow")

    keep_freed_memory()
    out = args.out or unused_folder(Path("outputs/predict"))
    job = PredictionRun(find_sources(args.sources, out, skip), skip, args.max_frames)
    if not job.sources:
        raise UserError("There is nothing to read.")
    detector = Detector(open_backend(args.model, model_settings(args))[0], args.batch_size)
    paths, status = OutputPaths(out, job.sources), 0
    with ExitStack() as stack:
        writers = [stack.enter_context(WRITERS[name](paths, detector.class_names)) for name in args.save]
        writers.append(stack.enter_context(json_list(sys.stdout) if args.json else summary_lines()))
        try:
            job.run(detector, writers, objectness="heatmaps" in args.save)
        except KeyboardInterrupt:  # the way to stop a camera: finish the files, so that they open
            status = EXIT_INTERRUPTED
        except BrokenPipeError:  # as after `| head`: nobody reads any more
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            status = EXIT_INTERRUPTED
    totals = ", ".join(f"{count} {name}" for name, count in job.totals.most_common()) or "nothing"
    say(f"Images read: {job.frames}. Found: {totals}." + (f" Saved in {out}" if args.save and job.frames else ""))
    if errors:
        say(f"Sources that could not be read: {len(errors)}.", "yellow")
    return status or (EXIT_SOME_UNREADABLE if errors else 0)


def _outputs(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in OUTPUTS:
            raise argparse.ArgumentTypeError(
                f"{name!r} is not one of {','.join(OUTPUTS)}.{did_you_mean(name, OUTPUTS)}"
            )
    return sorted(set(names), key=OUTPUTS.index)
