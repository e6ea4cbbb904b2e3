# @package _global_
# Darknet-53 from ImageNet weights, with the Bag of Freebies recipe (arXiv 1902.04103).
defaults:
  - override /data: voc
  - override /augment: freebies

name: voc416
backbone:
  pretrained: true
loss:
  label_smoothing: 0.025
trainer:
  max_epochs: 200
  sync_batchnorm: true
postprocess:
  iou: 0.45
  max_detections: 100
checkpoint:
  monitor: voc07_map
