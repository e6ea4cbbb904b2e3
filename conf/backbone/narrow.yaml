# For CPUs: a fifth of Darknet's width, three residual units, and nothing computed at full resolution.
defaults: [darknet53]

units: [0, 1, 1, 1]
width: 0.1875
