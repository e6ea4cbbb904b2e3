# The `model` group has its sizes.
_target_: yolov3.models.FPN
