# @package _global_
# One epoch, and then where its time went.
defaults: [default]

trainer:
  profiler: simple # or advanced, pytorch
  detect_anomaly: false
