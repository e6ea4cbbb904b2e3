# `backbone=timm/NAME` is short for `backbone=timm backbone.name=NAME`.
_target_: yolov3.models.TimmBackbone
name: resnet18.a1_in1k
pretrained: true # downloads the weights from huggingface.co once; null starts from random ones
