"""The same as `yolov3 eval`."""

import sys

from yolov3.cli.main import main

if __name__ == "__main__":
    main(["eval", *sys.argv[1:]])
