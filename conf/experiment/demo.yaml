# @package _global_
# The `fast` recipe on generated scenes.
defaults:
  - fast
  - override /data: shapes

name: demo
weights: null
data:
  image_size: 160
  batch_size: 16
trainer:
  max_epochs: 5
