"""Exported models, run by ONNX Runtime and OpenVINO. Both take and give what `TorchBackend` does."""

import json
import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from yolov3.errors import UserError, import_extra
from yolov3.inference.threads import thread_budget
from yolov3.spec import ModelSpec

INPUT, OUTPUT = "images", "decoded"
SPEC_KEY, VALIDATION_KEY = "yolov3", "yolov3_validation"  # an export's metadata, each as JSON


def runtime_input(images: np.ndarray) -> np.ndarray:
    """uint8 [batch, height, width, 3] to an export's input."""
    return np.divide(images.transpose(0, 3, 1, 2), 255, dtype=np.float32, order="C")


class Runtime:
    spec: ModelSpec
    validation: dict[str, Any]  # that of the checkpoint it was made from, if any

    def output(self, name: str, images: np.ndarray) -> np.ndarray:
        """The output of this name, for uint8 [batch, height, width, 3]."""
        raise NotImplementedError

    def __call__(self, images: np.ndarray) -> np.ndarray:
        return self.output(OUTPUT, images)

    def read_metadata(self, metadata: dict[str, str], path: Path) -> None:
        try:
            self.spec = ModelSpec.model_validate_json(metadata.get(SPEC_KEY, ""))
            self.validation = json.loads(metadata.get(VALIDATION_KEY, "{}"))
        except (ValidationError, json.JSONDecodeError) as error:
            raise UserError(
                f"{path} was not written by `yolov3 export`, so its classes and input are unknown."
            ) from error


class OnnxBackend(Runtime):
    def __init__(self, path: Path, device: str = "auto", precision: str = "auto", callers: int = 1) -> None:
        runtime = import_extra("onnxruntime", "onnx")
        if precision not in ("auto", "fp32"):
            raise UserError(f"{path} runs in the precision it was exported in, not {precision}.")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = max(1, thread_budget() // callers)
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
        self.read_metadata(self.session.get_modelmeta().custom_metadata_map, path)

    def output(self, name: str, images: np.ndarray) -> np.ndarray:
        return self.session.run([name], {INPUT: runtime_input(images)})[0]


@cache
def openvino_core() -> Any:
    """One for the whole process.

    Each core swaps the stack on which signals are handled. If two end out of order, the next Ctrl-C is a crash.
    """
    return import_extra("openvino", "openvino").Core()


class _Requests(threading.local):
    """Each thread's own request for each compiled version."""

    def __init__(self) -> None:
        self.requests: dict[bool, Any] = {}


class OpenVinoBackend(Runtime):
    def __init__(self, path: Path, device: str = "auto", precision: str = "auto", callers: int = 1) -> None:
        core = openvino_core()
        if device not in ("auto", "cpu"):
            raise UserError(f"OpenVINO models are run on the cpu here, not on {device!r}.")
        hints = {"auto": None, "fp32": "f32", "bf16": "bf16", "fp16": "f16"}
        if precision not in hints:
            raise UserError(f"Precision must be {', '.join(hints)}, not {precision!r}.")
        config: dict[str, Any] = {"INFERENCE_NUM_THREADS": thread_budget(), "NUM_STREAMS": callers}
        if hints[precision]:
            config["INFERENCE_PRECISION_HINT"] = hints[precision]
        try:
            model = core.read_model(path)
        except RuntimeError as error:
            raise UserError(
                f"{path} is not an OpenVINO model, or the .bin beside it is missing or cut short."
            ) from error
        keys = filter(model.has_rt_info, (SPEC_KEY, VALIDATION_KEY))
        self.read_metadata({key: model.get_rt_info(key).astype(str) for key in keys}, path)
        self.model, self.config, self.compiling = model, config, threading.Lock()
        self.compiled: dict[bool, Any] = {}  # by whether its shape is fixed
        self.per_thread = _Requests()

    def output(self, name: str, images: np.ndarray) -> np.ndarray:
        """One image of the model's own size gets a version of fixed shape, which is a fifth quicker.

        Other shapes share one version, since each takes half a second to compile.
        """
        requests, fixed = self.per_thread.requests, images.shape[:3] == (1, *self.spec.preprocessing.size)
        if fixed not in requests:
            requests[fixed] = self._compiled(fixed).create_infer_request()
        return requests[fixed].infer(runtime_input(images), share_inputs=True)[name]

    def _compiled(self, fixed: bool) -> Any:
        with self.compiling:
            if fixed not in self.compiled:
                model = self.model.clone()
                if fixed:
                    model.reshape([1, 3, *self.spec.preprocessing.size])
                self.compiled[fixed] = openvino_core().compile_model(model, "CPU", self.config)
            return self.compiled[fixed]
