name: adamw
lr: 3.0e-3
scale_lr: true
backbone_lr_factor: auto # 1 from scratch, 0.5 for `weights` that are not refined, else 0.1
momentum: 0.9 # Adam's first beta
weight_decay: 0.05
