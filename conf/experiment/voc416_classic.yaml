# @package _global_
# The loss, rates and schedule of BobLiu20/YOLOv3_PyTorch.
defaults:
  - override /data: voc
  - override /loss: classic
  - override /optimizer: sgd_classic
  - override /schedule: step

name: voc416_classic
backbone:
  pretrained: true
trainer:
  max_epochs: 100
postprocess:
  iou: 0.45
  max_detections: 100
checkpoint:
  monitor: voc07_map
