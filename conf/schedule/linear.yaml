_target_: yolov3.training.linear
warmup_epochs: 0
warmup_steps: 20
hold: 0.3
final_factor: 0.0
