# Darknet-21 at a quarter of its width, for CPUs.
defaults: [darknet21]

width: 0.25
