_target_: yolov3.models.Darknet
units: [1, 2, 8, 8, 4] # residual units in each stage; with four entries the stem takes the first stage's place
width: 1.0 # scales the channels
depth: 1.0 # scales the units
pretrained: null # true (ImageNet), timm/NAME, or a file such as darknet53.conv.74
