# For CPUs: a quarter of Darknet's width, six residual units, and nothing computed at full resolution.
defaults: [darknet53]

units: [1, 2, 2, 1]
width: 0.25
