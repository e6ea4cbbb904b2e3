_target_: yolov3.data.augment.settings.AugmentSettings
scale: [1, 1] # the range of the zoom
translate: 0 # the largest shift, as a share of the input's side
flip: 0 # the chance of a left-right flip; auto is 0.5, or 0 if some classes mirror each other
mosaic: 0 # the chance that a sample is tiled from four images
mixup: 0 # the chance that it is blended with another sample
plain_finish: 0 # the last share of the run has neither mosaic nor mixup
random_sizes: null # a range of factors on data.image_size; a new size is drawn every 10 batches
min_visible: 0.25 # a box cut to less than this share of its area is dropped
rare_below: 0 # the images of a class that is on less than this share of them are drawn more often
transforms: {} # albumentations transforms by name, applied in order; null removes one
