# `modern`, with the weights that suit a pretrained network on ordinary photographs.
defaults: [modern]

assigner:
  top_k: 16
lambda_xy: 0.17
lambda_cls: 0.7
