# @package _global_
# The recipe of voc416 on COCO 2017.
defaults:
  - voc416
  - override /data: coco

name: coco416
loss:
  label_smoothing: 0.0125
trainer:
  max_epochs: 280
checkpoint:
  monitor: ap
