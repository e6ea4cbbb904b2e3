name: linear
warmup_epochs: 0
warmup_steps: 30
hold: 0.3
final_factor: 0.0
