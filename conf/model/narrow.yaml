# A light neck, for `backbone=narrow` or a timm backbone.
defaults: [yolov3]

channels: [256, 192, 96]
blocks: [3, 1, 1]
width: auto
anchors: fit
