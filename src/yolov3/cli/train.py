"""`yolov3 train`: reads the command line, then starts or resumes a run or a sweep."""

import argparse
import os
from pathlib import Path

from yolov3.errors import UserError

EXAMPLES = """examples:
  yolov3 train                                    the demo, on generated scenes
  yolov3 train experiment=fast data.root=PATH     your own data
  yolov3 train experiment=voc416 trainer.devices=4
  yolov3 train -m lambda_xy=1,2.5 ignore_threshold=0.5,0.7 seed=0,1,2
  yolov3 train resume=RUN_OR_SWEEP_FOLDER

groups: experiment, data, augment, backbone, model, loss, optimizer, schedule, logger, sweep.
`--cfg job` prints every setting."""


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "yolov3 train",
        description="Train a model, run a sweep, or resume either.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    parser.add_argument("-m", "--multirun", action="store_true", help="run every combination of the listed values")
    parser.add_argument("-cd", "--config-dir", type=Path, metavar="DIR", help="a folder of your own, laid out as conf/")
    parser.add_argument("-c", "--cfg", choices=["job"], help="print the resolved configuration and stop")
    return parser.parse_intermixed_args(argv)


def run(argv: list[str]) -> int:
    args = parse(argv)
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")  # every DDP rank would advise against a deliberate setting
    from yolov3.cli import jobs, sweeps
    from yolov3.runs import RunFolder, SweepFolder

    resume = next((own.removeprefix("resume=") for own in args.overrides if own.startswith("resume=")), None)
    if resume is None:
        return _start(args)
    if len(argv) > 1:
        raise UserError(
            "resume= takes no other argument: the run continues with its own config.yaml. "
            "To train on with other settings, start a new run with weights=RUN/checkpoints/last.ckpt."
        )
    path = Path(resume).expanduser().absolute()
    if SweepFolder(path).plan.is_file():
        return sweeps.resume(SweepFolder(path))
    if RunFolder(path).config.is_file():
        return jobs.run_single(RunFolder(path))
    raise UserError(f"resume={resume} is not a run or sweep folder: it has no config.yaml and no sweep.json.")


def _start(args: argparse.Namespace) -> int:
    import yaml
    from hydra.types import RunMode

    from yolov3.cli import jobs, sweeps
    from yolov3.config.compose import Composer
    from yolov3.config.overrides import expand_shorthand, key_of, swept_values

    sweeping = args.multirun or "sweep" in map(key_of, args.overrides)
    overrides = [expand_shorthand(override, sweeping) for override in args.overrides]
    for key in map(key_of, overrides):
        if key.startswith("hydra") and not (sweeping and key.startswith(("hydra.sweeper", "hydra/sweeper"))):
            raise UserError(
                f"{key} has no effect here. output_dir= sets the folder, and parallel_jobs= shares out a sweep."
            )
    composer = Composer(args.config_dir)
    if sweeping:
        if args.cfg:
            raise UserError("--cfg prints one run's configuration: leave out -m and sweep=.")
        return sweeps.start(composer, overrides)
    if swept := swept_values(overrides):
        raise UserError(f"{', '.join(swept)} has several values. Add -m to sweep them, or write a list as [a,b].")
    if not args.cfg and composer.compose(overrides, with_hydra=True).hydra.mode == RunMode.MULTIRUN:
        return sweeps.start(composer, overrides)  # the experiment's own file describes a sweep
    settings = composer.settings(overrides)
    if args.cfg:
        print(yaml.safe_dump(settings.plain(), sort_keys=False, allow_unicode=True), end="")
        return 0
    return jobs.start_single(settings)
