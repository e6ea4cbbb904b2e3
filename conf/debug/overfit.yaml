# @package _global_
# The same three batches again and again: train/loss should fall close to its floor.
defaults: [default]

trainer:
  max_epochs: 20
  overfit_batches: 3
  log_every_n_steps: 3
  detect_anomaly: false
