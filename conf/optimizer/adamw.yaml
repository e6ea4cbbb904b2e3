_target_: yolov3.training.AdamW
lr: 3.0e-3
momentum: 0.9 # Adam's first beta
weight_decay: 0.05
