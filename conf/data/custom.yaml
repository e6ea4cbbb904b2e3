root: ??? # the data set's folder or label file
format: auto # or voc, coco, yolo
images: null # the image folder, if it cannot be found from the labels
classes: null # the class names in order, if the files do not settle them
train: null # split names; null picks the usual ones
val: null
image_size: 416 # a side, or [height, width]; multiples of 32
resize: auto # letterbox, minimal (pad only to a multiple of 32) or stretch; auto is letterbox, or as `weights` expects
batch_size: 16 # for each device
workers: auto # loader processes for each device
cache_gb: 2 # keep the resized training images in memory if they fit in this
