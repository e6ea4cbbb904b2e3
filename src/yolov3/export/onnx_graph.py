"""A model as an ONNX graph: any batch and image size, decoding inside, and NMS on request."""

import io
import warnings
from typing import Any

import torch
from torch import Tensor, nn

from yolov3 import grid
from yolov3.errors import UserError, import_extra
from yolov3.export.attention import traceable_attention
from yolov3.inference.runtimes import INPUT, OUTPUT
from yolov3.inference.torch_backend import folded
from yolov3.models.build import Model
from yolov3.postprocess import same_object_iou
from yolov3.spec import Postprocessing

OPSET = 17
NMS_OUTPUT = "detections"

# [batch, slots, 5 + classes] to rows of image, xyxy, score, label. ONNX's NMS is per image and class, as ours is.
NMS_GRAPH = """
nms (float[batch, slots, values] decoded) => (float[found, 7] detections)
<int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] four = {4}, int64[1] five = {5},
 int64[1] end = {1000000}, int64[2] image_and_slot = {0, 2},
 int64[1] most = {%(max_detections)d}, float[1] iou = {%(iou).9f}, float[1] conf = {%(conf).9f}>
{
    boxes = Slice(decoded, zero, four, two)
    objectness = Slice(decoded, four, five, two)
    classes = Slice(decoded, five, end, two)
    slot_scores = Mul(objectness, classes)
    scores = Transpose<perm = [0, 2, 1]>(slot_scores)
    %(suppression)s
    kept_slots = Gather<axis = 1>(kept, image_and_slot)
    kept_boxes = GatherND(boxes, kept_slots)
    kept_scores = GatherND(scores, kept)
    score = Unsqueeze(kept_scores, one)
    kept_floats = Cast<to = 1>(kept)
    image = Gather<axis = 1>(kept_floats, zero)
    label = Gather<axis = 1>(kept_floats, one)
    detections = Concat<axis = 1>(image, kept_boxes, score, label)
}
"""
PER_CLASS = "kept = NonMaxSuppression(boxes, scores, most, iou, conf)"
# As `as_predicted`: each slot keeps the best of its classes that are left, and then all classes compete.
ONE_BOX_AN_OBJECT = """
    per_class = NonMaxSuppression(boxes, scores, most, iou, conf)
    per_class_scores = GatherND(scores, per_class)
    table_shape = Shape(scores)
    zeros = ConstantOfShape(table_shape)
    left = ScatterND(zeros, per_class, per_class_scores)
    best_scores = ReduceMax<axes = [1]>(left)
    best_classes = ArgMax<axis = 1>(left)
    same_object_iou = Constant<value = float[1] {%.9f}>()
    objects = NonMaxSuppression(boxes, best_scores, most, same_object_iou, conf)
    object_classes = GatherND(best_classes, objects)
    object_class = Unsqueeze(object_classes, one)
    object_image = Gather<axis = 1>(objects, zero)
    object_slot = Gather<axis = 1>(objects, two)
    kept = Concat<axis = 1>(object_image, object_class, object_slot)
"""


class Decoding(nn.Module):
    """A network and its decoding. The slots are computed from the maps' shapes, so that a trace fits any size."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network, self.heads = model.network, model.spec.heads

    def forward(self, images: Tensor) -> Tensor:
        decoded = [
            grid.decode(grid.rows_of(raw, head), grid.head_slots(head, raw.shape[2], raw.shape[3], raw.device))
            for raw, head in zip(self.network(images), self.heads, strict=True)
        ]
        return torch.cat(decoded, dim=1)


def to_onnx(model: Model) -> Any:
    """Takes float32 [batch, 3, height, width] RGB in 0..1; gives `grid.decode`'s [batch, slots, 5 + classes]."""
    onnx = import_extra("onnx", "onnx")
    buffer: Any = io.BytesIO()
    network = folded(model.network)
    decoding = Decoding(Model(network, model.spec)).eval()
    # The exporter turns this log on just before it traces, and would print the whole graph to it on a failure.
    decoding.register_forward_pre_hook(lambda *_: torch._C._jit_set_onnx_log_enabled(False))
    try:
        # The warnings are about tracing, whose result is checked afterwards.
        with warnings.catch_warnings(action="ignore"), traceable_attention(network):
            torch.onnx.export(
                decoding,
                (torch.zeros(1, 3, *model.spec.preprocessing.size),),
                buffer,
                input_names=[INPUT],
                output_names=[OUTPUT],
                dynamic_axes={INPUT: {0: "batch", 2: "height", 3: "width"}, OUTPUT: {0: "batch", 1: "slots"}},
                opset_version=OPSET,
                dynamo=False,  # the newer exporter needs onnxscript and is several times slower
            )
    except RuntimeError as error:
        raise UserError(f"ONNX cannot express this model: {str(error).splitlines()[0]}") from error
    graph = onnx.load_from_string(buffer.getvalue())
    graph.graph.output[0].type.tensor_type.shape.dim[2].dim_value = 5 + len(model.spec.class_names)
    return graph


def add_nms(graph: Any, settings: Postprocessing) -> None:
    """A second output, beside the first."""
    onnx = import_extra("onnx", "onnx")
    suppression = PER_CLASS if settings.multi_label else ONE_BOX_AN_OBJECT % same_object_iou(settings)
    text = NMS_GRAPH % dict(settings, suppression=suppression)
    nms = onnx.compose.add_prefix_graph(
        onnx.parser.parse_graph(text), "nms/", rename_inputs=False, rename_outputs=False
    )
    graph.graph.node.extend(nms.node)
    graph.graph.initializer.extend(nms.initializer)
    graph.graph.output.extend(nms.output)
