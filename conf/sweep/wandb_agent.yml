# A sweep for W&B's agents, not for Hydra. From the checkout's root:
#   wandb sweep conf/sweep/wandb_agent.yml
#   wandb agent SWEEP_ID
program: src/train.py
method: bayes
run_cap: 20
metric:
  name: val/ap
  goal: maximize
parameters:
  lambda_xy:
    distribution: log_uniform_values
    min: 0.25
    max: 8
  ignore_threshold:
    distribution: uniform
    min: 0.3
    max: 0.9
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - experiment=demo # your experiment and its other settings go here
  - logger=wandb
  - ${args_no_hyphens}
