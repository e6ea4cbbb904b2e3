defaults: [none]

scale: [0.6, 1.4]
translate: 0.15
flip: auto
transforms:
  light:
    _target_: albumentations.RandomBrightnessContrast
    brightness_limit: 0.125
    contrast_limit: 0.3
    p: 0.8
  colour:
    _target_: yolov3.data.colour.ColourShift
    hue: 18 # degrees
    saturation: 0.3
    p: 0.5
