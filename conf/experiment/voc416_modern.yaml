# @package _global_
# voc416 with the loss, neck and head that won on VOC2007 with a light backbone. It has not been run to the end.
defaults:
  - voc416
  - override /neck: pan
  - override /head: decoupled
  - override /loss: modern_photos
  - override /optimizer: muon

name: voc416_modern
optimizer:
  lr: 0.01 # four devices double it, to voc07's
  backbone_lr_factor: 0.06
  adamw_lr_factor: 0.2
  weight_decay: 0.03
trainer:
  gradient_clip_val: 10
