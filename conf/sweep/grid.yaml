# @package _global_
# `sweep=grid`: every combination, three seeds each.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      loss.lambda_xy: 1,2.5,5
      loss.ignore_threshold: 0.5,0.7
      seed: 0,1,2
