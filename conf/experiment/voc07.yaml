# @package _global_
# All of VOC2007 on a CPU, from an ImageNet MobileNet. It trained the model that comes with the package.
defaults:
  - override /data: voc
  - override /augment: standard
  - override /backbone: timm
  - override /neck: pan
  - override /head: decoupled
  - override /model: narrow
  - override /loss: modern_photos
  - override /optimizer: muon
  - override /schedule: linear

name: voc07
freeze_backbone_epochs: 1
freeze_to_stride: 8
backbone:
  name: mobilenetv4_conv_small.e2400_r224_in1k
model:
  width: 0.5
  spp: true
  blocks: [3, 3, 1]
optimizer:
  lr: 0.02
  backbone_lr_factor: 0.06
  adamw_lr_factor: 0.2
  weight_decay: 0.03
data:
  train: 2007/trainval
  val: 2007/test
  image_size: 384
  resize: minimal
augment:
  scale: [0.65, 1.6]
  translate: 0.1
  mosaic: 0.5
  plain_finish: 0.25
  random_sizes: [0.67, 1.0] # 256 to 384, which on average costs what 320 does
trainer:
  max_epochs: 36
  check_val_every_n_epoch: ${trainer.max_epochs} # only at the end, so that the test split chooses nothing
  gradient_clip_val: 10
postprocess:
  iou: 0.45
  max_detections: 100
checkpoint:
  monitor: voc07_map
