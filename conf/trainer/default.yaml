# Arguments of Lightning's Trainer, with the same meaning unless noted. Add any other as +trainer.overfit_batches=2.
_target_: yolov3.training.Trainer
accelerator: auto # GPUs if there are any, else CPU processes
devices: 1 # on each machine: a count, a list of GPU numbers, or auto for all GPUs
num_nodes: 1
strategy: auto # DDP when there are several processes
precision: auto # bf16 where it is native, fp16 on older GPUs, else fp32; or one of those three
max_epochs: 100 # auto suits the length to the number of images
max_steps: -1
max_time: null # "DD:HH:MM:SS"; it stops and scores the run, which can then be resumed
fast_dev_run: false # true, or a count: that many steps and validation batches
accumulate_grad_batches: 1
gradient_clip_val: null # the largest gradient norm
sync_batchnorm: false # needs several GPUs
check_val_every_n_epoch: auto # ten times in a run at most; the last epoch is always scored
limit_train_batches: 1.0
limit_val_batches: 1.0
num_sanity_val_steps: 0
log_every_n_steps: 10
enable_progress_bar: true
deterministic: false # CPU runs repeat without it
detect_anomaly: false
profiler: null
