# Several positives for each box, chosen from the current predictions.
_target_: yolov3.loss.YoloLoss
_recursive_: false # it builds its own parts
assigner:
  _target_: yolov3.loss.BestPredictions
  top_k: 8
  iou_power: 6.0
ignore: predicted_box
ignore_threshold: 0.7
reduction: per_image
box_terms: plain
objectness: iou
scale_x_y: 2.0
label_smoothing: 0.0
lambda_xy: 0.5
lambda_wh: 0.0
lambda_iou: 8.0
lambda_conf: 1.0
lambda_noobj: 1.0
lambda_cls: 1.0
terms: {}
