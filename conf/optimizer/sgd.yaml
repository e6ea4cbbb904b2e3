_target_: torch.optim.SGD
lr: 2.5e-4 # for one device; four devices at batch 16 give the published 1e-3 at batch 64
backbone_lr_factor: 1.0
momentum: 0.9
nesterov: false
weight_decay: 5.0e-4 # on kernels only, never on biases or norms
