name: muon
lr: 0.02 # for the hidden kernels
adamw_lr: 3.0e-3 # for the rest, which AdamW trains
scale_lr: true
backbone_lr_factor: auto # 0.1 for a pretrained backbone, else 1
momentum: 0.9
weight_decay: 0.05
