# @package _global_
defaults:
  - coco416

name: coco608
data:
  image_size: 608
augment:
  random_sizes: [0.53, 1.0] # 320 to 608
