# The class that joins backbone, neck and heads, and the sizes of the last two, from the coarsest level.
_target_: yolov3.models.YOLOv3
channels: [512, 256, 128]
blocks: [5, 5, 5]
width: 1.0 # scales the channels; auto follows the backbone's width, from 0.25 to 1
spp: false
# [width, height] in input pixels, small to large, shared out equally among the heads; `fit` fits them to the data
anchors: [[10, 13], [16, 30], [33, 23], [30, 61], [62, 45], [59, 119], [116, 90], [156, 198], [373, 326]]
