"""The same as `yolov3 train`."""

import sys

from yolov3.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
