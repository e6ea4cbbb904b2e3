# VOC2007 and VOC2012 trainval, scored on VOC2007 test. Fetch it with `yolov3 download voc`.
defaults: [custom]

root: data/VOCdevkit
train: trainval
val: 2007/test
