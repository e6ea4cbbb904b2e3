# The original. docs/losses.md has the formulas.
_target_: yolov3.loss.YoloLoss
_recursive_: false # it builds its own parts
assigner:
  _target_: yolov3.loss.BestAnchor
ignore: predicted_box
ignore_threshold: 0.7
reduction: per_image
box_terms: darknet
objectness: one
scale_x_y: 1.0
label_smoothing: 0.0
lambda_xy: 1.0
lambda_wh: 1.0
lambda_iou: 0.0
lambda_conf: 1.0
lambda_noobj: 1.0
lambda_cls: 1.0
terms: {} # more terms by name, each with a _target_ and a weight; null removes a usual one
