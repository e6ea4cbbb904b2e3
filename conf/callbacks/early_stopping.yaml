early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: val/${checkpoint.monitor}
  mode: max
  patience: 3 # validations
