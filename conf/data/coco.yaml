# COCO 2017. Fetch it with `yolov3 download coco`.
defaults: [custom]

root: data/coco
train: train2017
val: val2017
