# The pyramid, and a path back from the finest level.
_target_: yolov3.models.PAN
