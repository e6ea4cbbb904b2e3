_target_: yolov3.training.step
warmup_epochs: 0
warmup_steps: 0
every_epochs: 20
factor: 0.1
