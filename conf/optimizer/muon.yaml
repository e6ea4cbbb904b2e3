name: muon
lr: 0.04 # for the hidden kernels
adamw_lr_factor: 0.25 # AdamW trains the rest, at this share of lr
scale_lr: true
backbone_lr_factor: auto # 1 from scratch, 0.5 for `weights` that are not refined, else 0.1
momentum: 0.9
weight_decay: 0.05
