# The neck for `backbone=narrow`.
defaults: [yolov3]

width: 0.25
anchors: fit
