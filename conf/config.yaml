# Any key can be set on the command line: `data.batch_size=8`. A group is swapped by name: `loss=classic`.
defaults:
  - _self_
  - data: custom
  - augment: standard
  - backbone: darknet53
  - model: yolov3
  - loss: darknet
  - optimizer: sgd
  - schedule: cosine
  - trainer: default
  - logger: offline
  - experiment: demo
  - sweep: null

name: run # starts the name of the run's folder
seed: 0
output_dir: null # the run's or the sweep's folder; null is outputs/NAME-DATE-TIME

weights: null # fine-tune this model (.ckpt, .weights or .pth); it replaces the `backbone` and `model` groups
weights_cfg: null # its Darknet .cfg, if that is not beside it
weights_names: null # its class names, if it does not hold them
trust: false # let that file name classes from outside this package
refine: false # train it at a tenth of the rate, with its BatchNorm statistics held; auto does if it knows every class

freeze_backbone_epochs: 0 # auto is about 1,000 steps if `backbone.pretrained` is set, else none
ema_decay: 0.9998 # the upper limit of the weight average's decay; null scores the raw weights
compile: false # torch.compile the network
parallel_jobs: 1 # jobs of a sweep that run at once, each on devices of its own

postprocess: # for validation; `yolov3 eval` takes them from the checkpoint
  conf: 0.001
  iou: 0.5
  max_detections: 300

checkpoint:
  monitor: ap # the score that picks best.ckpt and ranks a sweep
  every_minutes: 10 # last.ckpt is written this often within an epoch, as well as between epochs

callbacks: {} # more Lightning callbacks, each under a name and with a _target_
