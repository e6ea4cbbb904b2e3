_target_: yolov3.models.TinyDarknet
width: 1.0
pretrained: null
