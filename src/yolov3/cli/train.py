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
  yolov3 train -m resume=SWEEP_FOLDER seed=3,4    more points for a sweep

groups: experiment, data, augment, backbone, neck, head, model, loss, optimizer, schedule, trainer, logger,
callbacks, debug, sweep, hydra/launcher.
`--cfg job` prints every setting."""
# Hydra's other settings place folders and logs, which a run does for itself.
HYDRA_KEYS = (
    "hydra.sweeper",
    "hydra/sweeper",
    "hydra.launcher",
    "hydra/launcher",
    "hydra.callbacks",
    "hydra/callbacks",
)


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
    parser.add_argument("--resolve", action="store_true", help="as in Hydra; --cfg always resolves")
    return parser.parse_intermixed_args(argv)


def run(argv: list[str]) -> int:
    args = parse(argv)
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")  # every DDP rank would advise against a deliberate setting
    from yolov3.cli import jobs, sweeps
    from yolov3.config.overrides import expand_shorthand, key_of
    from yolov3.runs import RunFolder, SweepFolder

    resume = next((text.removeprefix("resume=") for text in args.overrides if text.startswith("resume=")), None)
    sweeping = args.multirun or "sweep" in map(key_of, args.overrides)
    overrides = [expand_shorthand(text, sweeping) for text in args.overrides if not text.startswith("resume=")]
    for key in map(key_of, overrides):
        if key.startswith("hydra") and not key.startswith(HYDRA_KEYS):
            raise UserError(f"{key} has no effect here. output_dir= sets the folder.")
    if resume is None:
        return _start(args, overrides, sweeping)
    path = Path(resume).expanduser().absolute()
    is_sweep = SweepFolder(path).plan.is_file()
    if args.cfg or args.config_dir or (overrides and not (is_sweep and sweeping)):
        raise UserError(
            "resume= takes no other argument: the run continues with its own config.yaml. To train on with other "
            "settings, start a new run with weights=RUN/checkpoints/last.ckpt. To add points to a sweep, add -m."
        )
    if is_sweep:
        return sweeps.resume(SweepFolder(path), overrides)
    if RunFolder(path).config.is_file():
        return jobs.run_single(RunFolder(path))
    raise UserError(f"resume={resume} is not a run or sweep folder: it has no config.yaml and no sweep.json.")


def _start(args: argparse.Namespace, overrides: list[str], sweeping: bool) -> int:
    import yaml
    from hydra.types import RunMode

    from yolov3.cli import jobs, sweeps
    from yolov3.config.compose import Composer
    from yolov3.config.overrides import key_of, swept_values
    from yolov3.console import say

    composer = Composer(args.config_dir)
    if sweeping and args.cfg:
        raise UserError("--cfg prints one run's configuration: leave out -m and sweep=.")
    if not sweeping and (swept := swept_values(overrides, composer.loader)):
        raise UserError(f"{', '.join(swept)} has several values. Add -m to sweep them, or write a list as [a,b].")
    composed = None if sweeping else composer.compose(overrides)
    if composed is None or (composed.hydra.mode == RunMode.MULTIRUN and not args.cfg):  # its file may ask for a sweep
        return sweeps.start([*composer.search_path, *overrides], composer)
    if for_sweeps := [key for key in map(key_of, overrides) if key.startswith("hydra")]:
        raise UserError(f"{for_sweeps[0]} is for sweeps. Add -m, even for one job.")
    with jobs.quick_imports():
        config = composer.values(overrides, composed)
    if args.cfg:
        print(yaml.safe_dump(config, sort_keys=False, allow_unicode=True), end="")
        return 0
    if "experiment" not in map(key_of, overrides):
        say(f"No experiment is named, so the recipe is experiment={composed.hydra.runtime.choices['experiment']}.")
    return jobs.start_single(config)
