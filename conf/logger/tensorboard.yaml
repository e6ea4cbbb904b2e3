tensorboard:
  _target_: yolov3.training.TensorBoardLogger
