# For `loss=classic`, whose means give far smaller gradients than Darknet's sums.
defaults: [sgd]

lr: 1.0e-2
backbone_lr_factor: 0.1
weight_decay: 4.0e-5
