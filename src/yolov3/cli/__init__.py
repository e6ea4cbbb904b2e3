"""The `yolov3` command."""
