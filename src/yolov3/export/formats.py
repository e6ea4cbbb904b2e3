"""One function a format. Each writes `path`, and any companion files beside it under the same stem."""

from pathlib import Path

from yolov3.errors import import_extra
from yolov3.export.int8 import Calibration, quantised_onnx, quantised_openvino
from yolov3.export.onnx_graph import add_metadata, add_nms, to_onnx
from yolov3.inference.runtimes import METADATA_KEY
from yolov3.models.build import Model
from yolov3.spec import Postprocessing

# The file to load comes first.
SUFFIXES = {"onnx": (".onnx",), "openvino": (".xml", ".bin"), "darknet": (".weights", ".cfg", ".names")}


def write_onnx(model: Model, path: Path, nms: Postprocessing | None, calibration: Calibration | None) -> None:
    graph = to_onnx(model)
    if calibration:
        graph = quantised_onnx(graph, calibration)
    if nms:
        add_nms(graph, nms)
    add_metadata(graph, model.spec)
    path.write_bytes(graph.SerializeToString())


def write_openvino(model: Model, path: Path, nms: Postprocessing | None, calibration: Calibration | None) -> None:
    openvino = import_extra("openvino", "openvino")
    graph = to_onnx(model)
    if nms:
        add_nms(graph, nms)
    converted = openvino.Core().read_model(graph.SerializeToString())
    if calibration:
        converted = quantised_openvino(converted, calibration)
    converted.set_rt_info(model.spec.model_dump_json(), METADATA_KEY)
    openvino.save_model(converted, path, compress_to_fp16=False)
