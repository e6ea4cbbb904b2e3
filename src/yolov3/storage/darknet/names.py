"""Class names: Darknet's .names files, and the usual lists for models that come without one."""

from pathlib import Path

from yolov3.console import say
from yolov3.data.formats.class_lists import read_names
from yolov3.data.formats.text import BadLabel
from yolov3.data.formats.voc import VOC_CLASSES
from yolov3.errors import UserError

COCO = (
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,stop sign,parking meter,"
    "bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,backpack,umbrella,handbag,tie,suitcase,frisbee,"
    "skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,wine glass,"
    "cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,"
    "potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,keyboard,cell phone,microwave,oven,toaster,sink,"
    "refrigerator,book,clock,vase,scissors,teddy bear,hair drier,toothbrush"
)
USUAL = {20: ("VOC", VOC_CLASSES), 80: ("COCO", COCO.split(","))}


def class_names_for(model: Path, classes: int, names: Path | None) -> tuple[str, ...]:
    """From `names`, else from the .names file beside the model, else the usual list of that length, else numbers."""
    if names is None and model.with_suffix(".names").is_file():
        names = model.with_suffix(".names")
    if names is not None:
        try:
            found = tuple(read_names(str(names)))
        except BadLabel as error:
            raise UserError(f"{error}.") from error
        if len(found) != classes:
            raise UserError(f"{names} lists {len(found)} names, one a line, but {model} has {classes} classes.")
        return found
    source, listed = USUAL.get(classes, ("", []))
    guess = f"taking them to be {source}'s" if source else "numbering them"
    say(f"{model.name} does not name its {classes} classes: {guess}. --names FILE (names= in Python) gives others.")
    return tuple(listed if source else map(str, range(classes)))
