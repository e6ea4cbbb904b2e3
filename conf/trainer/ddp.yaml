# Every GPU of this machine.
defaults: [default]

devices: auto
strategy: ddp
sync_batchnorm: true
