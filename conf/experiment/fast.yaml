# @package _global_
# For your own data on a laptop CPU: `experiment=fast data.root=PATH`. It fine-tunes the model that comes with the
# package. With `weights=null`, or with a part of the network named, it builds the network below.
defaults:
  - override /augment: fast
  - override /backbone: narrow
  - override /model: narrow
  - override /loss: fast
  - override /optimizer: muon
  - override /schedule: linear

name: fast
weights: auto
refine: auto
freeze_backbone_epochs: auto
freeze_to_stride: auto
data:
  image_size: ${if_pretrained:auto,320}
  resize: minimal
  batch_size: 8
trainer:
  max_epochs: auto
  gradient_clip_val: 10
