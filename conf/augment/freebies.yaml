# Bag of Freebies (arXiv 1902.04103). At 416 the input sizes run from 320 to 608.
defaults: [standard]

scale: [0.4, 1.8]
translate: 0.2
mixup: 1.0
plain_finish: 0.1
random_sizes: [0.77, 1.46]
