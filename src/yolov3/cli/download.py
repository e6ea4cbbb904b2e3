"""`yolov3 download`: fetch VOC or COCO from its publishers."""

import argparse
from pathlib import Path


def run(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="yolov3 download",
        description="Fetch and unpack VOC 2007 and 2012 (about 3 GB) or COCO 2017 (about 20 GB). "
        "Archives and unpacked files together need twice that.",
    )
    parser.add_argument("name", choices=["voc", "coco"])
    parser.add_argument(
        "--root", type=Path, default=Path("data"), metavar="DIR", help="where to put it (default: data)"
    )
    parser.add_argument("--mirror", metavar="URL", help="another address that serves the same archives by name")
    args = parser.parse_args(argv)

    from yolov3.console import say
    from yolov3.data.download import download

    root = args.root.expanduser()
    folder = download(args.name, root, args.mirror)
    say(f"Done. The archives in {root / 'archives'} can be deleted. The data set, for data.root, is:")
    print(folder)
    return 0
