_target_: yolov3.training.Muon
lr: ${if_pretrained:0.012,0.04} # for the hidden kernels
adamw_lr_factor: 0.25 # AdamW trains the rest, at this share of lr
momentum: 0.9
weight_decay: 0.05
