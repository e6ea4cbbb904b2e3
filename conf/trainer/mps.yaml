# Apple's GPUs.
defaults: [default]

accelerator: mps
