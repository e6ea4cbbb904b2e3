"""Trains the given run folders one after another. Under torchrun this pays for the ranks' start-up only once."""

import sys
from pathlib import Path

from yolov3.runs import RunFolder
from yolov3.stopping import Interrupted
from yolov3.train import train

if __name__ == "__main__":
    for folder in (RunFolder(Path(name)) for name in sys.argv[1:]):
        try:
            train(folder.read_config(), folder)
        except Interrupted:
            train(folder.read_config(), folder)
