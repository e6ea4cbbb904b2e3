# YOLOv3-tiny's two heads. It brings `backbone=tiny` unless another backbone is named.
defaults: [yolov3]

channels: [256, 128]
blocks: [1, 0]
anchors: [[10, 14], [23, 27], [37, 58], [81, 82], [135, 169], [344, 319]]
