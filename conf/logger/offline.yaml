# metrics.csv, and a W&B run that stays on this machine until you `wandb sync` it.
wandb:
  _target_: yolov3.training.WandbLogger
  mode: offline
  project: yolov3
  entity: null
  group: null # a sweep's jobs are grouped under its folder's name
  tags: []
  log_model: false # store best.ckpt as an artifact
