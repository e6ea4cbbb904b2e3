# @package _global_
# A small network for your own data on a laptop CPU: `experiment=fast data.root=PATH`.
defaults:
  - override /augment: mosaic
  - override /backbone: narrow
  - override /model: narrow
  - override /loss: modern
  - override /optimizer: muon
  - override /schedule: linear

name: fast
refine: auto
freeze_backbone_epochs: auto
data:
  image_size: 320
  resize: minimal
  batch_size: 8
trainer:
  max_epochs: auto
  gradient_clip_val: 10
