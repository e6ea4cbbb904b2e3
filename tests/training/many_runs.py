"""Trains the given run folders one after another. Under torchrun this pays for the ranks' start-up only once."""

import sys
from pathlib import Path

from yolov3.config.validate import checked
from yolov3.runs import RunFolder
from yolov3.training.fit import fit
from yolov3.training.saving import Interrupted

if __name__ == "__main__":
    for folder in (RunFolder(Path(name)) for name in sys.argv[1:]):
        try:
            fit(checked(folder.read_config()), folder)
        except Interrupted:
            fit(checked(folder.read_config()), folder)
