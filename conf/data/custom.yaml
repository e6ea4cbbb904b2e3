_target_: yolov3.DetectionData
root: ??? # the data set's folder or label file; a list joins several
format: auto # or voc, coco, yolo, labelme, csv, lines
images: null # the image folder, if it cannot be found from the labels
classes: null # the class names in order, if the files do not settle them
encoding: utf-8 # of label files that do not declare theirs
unlabelled: auto # images with no label file: background or skip; auto stops if there are many
backgrounds: null # a folder of images that show no object, added to the training images
train: null # split names; null picks the usual ones
val: null
test: null # a split to score once, at the end
image_size: 416 # a side, or [height, width]; multiples of 32; auto is 320, or 416 if a class is small there
resize: auto # letterbox, minimal (pad only to a multiple of 32) or stretch; auto is letterbox, or as `weights` expects
tile: auto # train on crops with this side; true keeps the images' own resolution; auto is none, or as `weights` does
batch_size: 16 # for each device
workers: auto # loader processes for each device
cache_gb: 2 # keep the resized training images in memory if they fit in this
