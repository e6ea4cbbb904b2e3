# Streams to W&B as the run goes. Needs `wandb login`.
defaults: [offline]

wandb:
  mode: online
