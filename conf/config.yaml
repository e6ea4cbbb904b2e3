# Any key can be set on the command line: `data.batch_size=8`. A group is swapped by name: `loss=classic`.
defaults:
  - _self_
  - data: custom
  - augment: standard
  - backbone: darknet53
  - neck: fpn
  - head: coupled
  - model: yolov3
  - loss: darknet
  - optimizer: sgd
  - schedule: cosine
  - trainer: default
  - logger: offline
  - callbacks: null
  - experiment: demo
  - debug: null
  - sweep: null

name: run # starts the name of the run's folder
seed: 0
output_dir: null # the run's or the sweep's folder; null is outputs/NAME-DATE-TIME

# Fine-tune this model (voc07, a .ckpt, .weights or .pth); it replaces the network's groups. auto is voc07, unless a
# backbone, neck, head or `model` key is named.
weights: null
weights_cfg: null # its Darknet .cfg, if that is not beside it
weights_names: null # its class names, if it does not hold them
trust: false # let that file name classes from outside this package
refine: false # train it at a tenth of the rate, with its BatchNorm statistics held; auto does if it knows every class

freeze_backbone_epochs: 0 # auto is about 1,000 steps if `backbone.pretrained` is set, else none
# The backbone's first layers, whose maps have at most this stride, never learn. auto is 8 for `backbone.pretrained`,
# and for `weights` at over 320 pixels; else 0.
freeze_to_stride: 0
ema_decay: 0.9998 # the upper limit of the weight average's decay; null scores the raw weights
compile: false # torch.compile the network
cpu_kernels: true # quicker gradients of convolutions on a CPU; the results differ only by rounding
parallel_jobs: 1 # jobs of a sweep that run at once, each on devices of its own

module:
  _target_: yolov3.YoloModule # or a subclass, with its own arguments beside this key

optimizer: # for any optimiser, beside the arguments in its own file
  backbone_lr_factor: auto # the backbone's share of the rate: 0.1 if it is pretrained, else 1
  scale_lr: true # with N processes, multiply the rate by N (SGD) or by its square root (the others)

postprocess: # for validation; `yolov3 eval` takes them from the checkpoint
  conf: 0.001
  iou: 0.5
  max_detections: auto # 300, or more where images have many objects

checkpoint:
  monitor: ap # the score that picks best.ckpt and ranks a sweep
  every_minutes: 10 # last.ckpt is written this often within an epoch, as well as between epochs

callbacks: {} # more Lightning callbacks, each under a name and with a _target_
