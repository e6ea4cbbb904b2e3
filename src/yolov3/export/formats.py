"""One function a format. Each writes `path`, and any companion files beside it under the same stem."""

import json
from pathlib import Path
from typing import Any

from yolov3.errors import import_extra
from yolov3.export.int8 import Calibration, quantised_onnx, quantised_openvino
from yolov3.export.onnx_graph import add_nms, to_onnx
from yolov3.inference.runtimes import SPEC_KEY, VALIDATION_KEY, openvino_core
from yolov3.models.build import Model
from yolov3.spec import Postprocessing

# The file to load comes first.
SUFFIXES = {"onnx": (".onnx",), "openvino": (".xml", ".bin"), "darknet": (".weights", ".cfg", ".names")}


def write_onnx(
    model: Model,
    path: Path,
    nms: Postprocessing | None,
    calibration: Calibration | None,
    validation: dict[str, Any] | None = None,
) -> None:
    graph = to_onnx(model)
    if calibration:
        graph = quantised_onnx(graph, calibration)
    if nms:
        add_nms(graph, nms)
    for key, text in _metadata(model, validation).items():
        graph.metadata_props.add(key=key, value=text)
    path.write_bytes(graph.SerializeToString())


def write_openvino(
    model: Model,
    path: Path,
    nms: Postprocessing | None,
    calibration: Calibration | None,
    validation: dict[str, Any] | None = None,
) -> None:
    openvino = import_extra("openvino", "openvino")
    graph = to_onnx(model)
    if nms:
        add_nms(graph, nms)
    converted = openvino_core().read_model(graph.SerializeToString())
    if calibration:
        converted = quantised_openvino(converted, calibration)
    for key, text in _metadata(model, validation).items():
        converted.set_rt_info(text, key)
    try:
        openvino.save_model(converted, path, compress_to_fp16=False)
        openvino_core().read_model(path)  # it does not notice every write that fails
    except RuntimeError as error:
        raise OSError("OpenVINO could not write its files in full; the disk may be full") from error


def _metadata(model: Model, validation: dict[str, Any] | None) -> dict[str, str]:
    return {SPEC_KEY: model.spec.model_dump_json(), VALIDATION_KEY: json.dumps(validation or {})}
