_target_: yolov3.training.cosine
warmup_epochs: 4 # the longer of these two applies, up to a quarter of the run
warmup_steps: 0
hold: 0.0 # the share of the run before the decay begins
final_factor: 0.0
