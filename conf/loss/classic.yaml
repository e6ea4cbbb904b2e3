# The formulation of BobLiu20/YOLOv3_PyTorch.
_target_: yolov3.loss.YoloLoss
_recursive_: false # it builds its own parts
assigner:
  _target_: yolov3.loss.BestAnchorPerHead
ignore: anchor_shape
ignore_threshold: 0.5
reduction: head_mean
box_terms: plain
objectness: one
scale_x_y: 1.0
label_smoothing: 0.0
lambda_xy: 2.5
lambda_wh: 2.5
lambda_iou: 0.0
lambda_conf: 1.0
lambda_noobj: 0.5
lambda_cls: 1.0
terms: {}
