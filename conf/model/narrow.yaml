# The neck for `backbone=narrow`.
defaults: [yolov3]

channels: [256, 192, 96]
blocks: [3, 1, 1]
width: 0.25
anchors: fit
