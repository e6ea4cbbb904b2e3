"""A model as Darknet's three files: .cfg, .weights and .names."""

from pathlib import Path

from yolov3.console import say
from yolov3.errors import UserError
from yolov3.models.build import Model
from yolov3.spec import ModelSpec, Postprocessing
from yolov3.storage.darknet.cfg import Section, format_cfg, parse_cfg
from yolov3.storage.darknet.network import CfgNetwork
from yolov3.storage.darknet.translate import translate
from yolov3.storage.darknet.weights import stored_tensors, write_weights


def write_darknet(model: Model, path: Path) -> None:
    """`path` is the .weights file; the other two go beside it."""
    for name in model.spec.class_names:
        if name.strip().splitlines() != [name]:
            raise UserError(f"Darknet cannot express this model: a .names file cannot hold the class name {name!r}.")
    sections, convolutions = translate(model.network)
    if model.spec.preprocessing.resize == "minimal":
        say("Darknet pads every image to the cfg's full size, so its boxes will differ slightly from this model's.")
    _describe_heads([section for section in sections if section.kind == "yolo"], model.spec)
    path.with_suffix(".cfg").write_text(format_cfg([_net(model), *sections]), encoding="utf-8", newline="\n")
    names = "".join(f"{name}\n" for name in model.spec.class_names)
    path.with_suffix(".names").write_text(names, encoding="utf-8", newline="\n")
    write_weights(stored_tensors(convolutions), path)


def _net(model: Model) -> Section:
    net = parse_cfg(model.network.cfg)[0] if isinstance(model.network, CfgNetwork) else Section("net")
    size, resize = model.spec.preprocessing.size, model.spec.preprocessing.resize
    net.set(batch=1, subdivisions=1, height=size[0], width=size[1], channels=3, letter_box=int(resize != "stretch"))
    # Keys of our own, so that the model behaves the same when read back. Darknet passes over unknown keys.
    for key, value, default in [
        ("minimal_padding", int(resize == "minimal"), 0),
        ("nms_iou", model.spec.postprocessing.iou, Postprocessing().iou),
        ("max_detections", model.spec.postprocessing.max_detections, Postprocessing().max_detections),
        ("multi_label", int(model.spec.postprocessing.multi_label), 0),
        ("tile", model.spec.preprocessing.tile or 0, 0),
        ("white_level", model.spec.preprocessing.white_level or 0, 0),
    ]:
        net.options.pop(key, None)
        if value != default:
            net.set(**{key: value})
    return net


def _describe_heads(yolos: list[Section], spec: ModelSpec) -> None:
    """Every [yolo] lists all the anchors, the last head's first, and picks its own with a mask."""
    sides = [f"{side:.9g}" for head in reversed(spec.heads) for anchor in head.anchors for side in anchor]
    end = len(sides) // 2
    for section, head in zip(yolos, spec.heads, strict=True):
        mask, end = list(range(end - len(head.anchors), end)), end - len(head.anchors)
        for stale in ("counters_per_class", "nms_kind", "beta_nms"):
            section.options.pop(stale, None)
        if spec.postprocessing.diou_beta is not None:
            section.set(nms_kind="diounms", beta_nms=spec.postprocessing.diou_beta)
        section.set(mask=mask, anchors=sides, classes=len(spec.class_names), num=len(sides) // 2)
        if head.scale_x_y != 1 or "scale_x_y" in section.options:
            section.set(scale_x_y=head.scale_x_y)
