"""Exported models, run by ONNX Runtime and OpenVINO. Both take and give what `TorchBackend` does."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import ValidationError
from torch import Tensor

from yolov3.errors import UserError, import_extra
from yolov3.spec import ModelSpec

INPUT, OUTPUT = "images", "decoded"
METADATA_KEY = "yolov3"  # holds the model's spec as JSON


def runtime_input(images: np.ndarray) -> np.ndarray:
    """uint8 [batch, height, width, 3] to an export's input. torch's threads would spin on into the runtime's turn."""
    return np.divide(images.transpose(0, 3, 1, 2), 255, dtype=np.float32, order="C")


class Runtime:
    spec: ModelSpec

    def run(self, name: str, inputs: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def output(self, name: str, images: Tensor) -> np.ndarray:
        return self.run(name, runtime_input(images.numpy()))

    def __call__(self, images: Tensor) -> Tensor:
        return torch.from_numpy(self.output(OUTPUT, images))


class OnnxBackend(Runtime):
    def __init__(self, path: Path, device: str = "auto", precision: str = "auto") -> None:
        runtime = import_extra("onnxruntime", "onnx")
        if precision not in ("auto", "fp32"):
            raise UserError(f"{path} runs in the precision it was exported in, not {precision}.")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.force_spinning_stop", "1")  # leave the cores to NMS between calls
        providers: list[Any] = ["CPUExecutionProvider"]
        kind, _, index = device.partition(":")
        if kind in ("auto", "cuda") and "CUDAExecutionProvider" in runtime.get_available_providers():
            providers.insert(0, ("CUDAExecutionProvider", {"device_id": index or "0"}))
        elif kind not in ("auto", "cpu"):
            raise UserError(f"ONNX Runtime cannot use device {device!r} here. For cuda, install onnxruntime-gpu.")
        try:
            self.session = runtime.InferenceSession(path, options, providers)
        except Exception as error:  # its errors share no other base
            raise UserError(f"{path} is not an ONNX model, or is cut short. ({error})") from error
        self.spec = _stored_spec(self.session.get_modelmeta().custom_metadata_map.get(METADATA_KEY), path)

    def run(self, name: str, inputs: np.ndarray) -> np.ndarray:
        return self.session.run([name], {INPUT: inputs})[0]


class OpenVinoBackend(Runtime):
    def __init__(self, path: Path, device: str = "auto", precision: str = "auto") -> None:
        openvino = import_extra("openvino", "openvino")
        if device not in ("auto", "cpu"):
            raise UserError(f"OpenVINO models are run on the cpu here, not on {device!r}.")
        hints = {"auto": None, "fp32": "f32", "bf16": "bf16", "fp16": "f16"}
        if precision not in hints:
            raise UserError(f"Precision must be {', '.join(hints)}, not {precision!r}.")
        config: dict[str, Any] = {"INFERENCE_NUM_THREADS": torch.get_num_threads()}
        if hints[precision]:
            config["INFERENCE_PRECISION_HINT"] = hints[precision]
        core = openvino.Core()
        try:
            model = core.read_model(path)
        except RuntimeError as error:
            raise UserError(
                f"{path} is not an OpenVINO model, or the .bin beside it is missing or cut short."
            ) from error
        stored = model.get_rt_info(METADATA_KEY).astype(str) if model.has_rt_info(METADATA_KEY) else None
        self.spec = _stored_spec(stored, path)
        self.request = core.compile_model(model, "CPU", config).create_infer_request()

    def run(self, name: str, inputs: np.ndarray) -> np.ndarray:
        return self.request.infer(inputs, share_inputs=True)[name]


def _stored_spec(text: str | None, path: Path) -> ModelSpec:
    try:
        return ModelSpec.model_validate_json(text or "")
    except ValidationError as error:
        raise UserError(f"{path} was not written by `yolov3 export`, so its classes and input are unknown.") from error
