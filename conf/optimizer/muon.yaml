name: muon
lr: 0.04 # for the hidden kernels
adamw_lr: 0.01 # for the rest, which AdamW trains
scale_lr: true
backbone_lr_factor: auto # 0.1 for a pretrained backbone, else 1
momentum: 0.9
weight_decay: 0.05
