defaults: [darknet53]

units: [1, 1, 2, 2, 1]
