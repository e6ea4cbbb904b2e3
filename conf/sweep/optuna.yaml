# @package _global_
# `sweep=optuna`: a search for the best final `checkpoint.monitor`. Needs the `optuna` extra.
defaults:
  - override /hydra/sweeper: optuna

hydra:
  mode: MULTIRUN
  sweeper:
    direction: maximize
    n_trials: 20
    n_jobs: 1
    sampler:
      seed: 0 # resuming replays the search, which needs a seed
      n_startup_trials: 6
    params:
      loss.lambda_xy: tag(log, interval(0.25, 8))
      loss.ignore_threshold: interval(0.3, 0.9)
