# @package _global_
# One epoch in the calling process, where a debugger works, and with no dashboard.
name: debug
logger:
  wandb: null
data:
  workers: 0
trainer:
  devices: 1
  max_epochs: 1
  detect_anomaly: true
