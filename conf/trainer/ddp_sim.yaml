# Two CPU processes, to try distributed code without GPUs.
defaults: [default]

accelerator: cpu
devices: 2
