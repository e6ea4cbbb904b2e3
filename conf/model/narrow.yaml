# A light neck, for `backbone=narrow` or a timm backbone.
defaults: [yolov3]

channels: [256, 192, 128]
blocks: [1, 3, 5] # depth pays most at the finest level, which places the boxes
width: auto
anchors: fit
