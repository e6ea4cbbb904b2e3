# @package _global_
# Three short epochs.
defaults: [default]

trainer:
  max_epochs: 3
  limit_train_batches: 4
  limit_val_batches: 2
