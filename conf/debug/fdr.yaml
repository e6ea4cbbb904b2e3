# @package _global_
# One step and one validation batch.
defaults: [default]

trainer:
  fast_dev_run: true
