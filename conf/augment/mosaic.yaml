defaults: [none]

scale: [0.8, 1.25]
translate: 0.05
flip: auto
mosaic: 1.0
plain_finish: 0.3
transforms:
  light:
    _target_: albumentations.RandomBrightnessContrast
    brightness_limit: 0.08
    contrast_limit: 0.15
    p: 1.0
