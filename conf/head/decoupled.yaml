# One branch for boxes and objectness, and another for classes.
_target_: yolov3.models.DecoupledHead
depth: 1 # 3x3 blocks in each branch
