defaults: [yolov3]

spp: true
