"""8-bit quantisation, calibrated on the user's images.

Weights use 7 of their 8 bits. Processors without VNNI add pairs of products in 16 bits, which full-range weights
overflow, and the machine that exports is rarely the one that runs the model.

The first convolution stays in float: it is cheap, and made half of the error on low-contrast images. So does
decoding, because box coordinates need far more than 256 levels.
"""

import logging
import sys
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from yolov3.data.labels import LabelSet
from yolov3.errors import import_extra
from yolov3.inference.runtimes import INPUT, runtime_input
from yolov3.inference.tiling import needs_tiles, views_of
from yolov3.preprocess import preprocess
from yolov3.spec import Preprocessing


class Calibration:
    """Up to `most` images, spread evenly over a split, each read when it is wanted."""

    def __init__(self, labels: LabelSet, preprocessing: Preprocessing, most: int) -> None:
        self.labels, self.preprocessing = labels, preprocessing
        self.indices = np.linspace(0, len(labels) - 1, min(most, len(labels))).round().astype(int)

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[dict[str, np.ndarray]]:
        for turn, index in enumerate(self.indices):
            yield {INPUT: runtime_input(sample_input(self.labels, index, self.preprocessing, turn))}


def sample_input(labels: LabelSet, index: int, preprocessing: Preprocessing, turn: int = 0) -> np.ndarray:
    """A batch of one, as the network would see it: the image, or in turn one of its tiles or the whole."""
    image = labels.image(index, preprocessing.tones)
    if preprocessing.tile and needs_tiles(labels.size(index), preprocessing.tile):
        views = views_of(labels.size(index), preprocessing.tile)
        left, top, right, bottom = views[turn % len(views)].window
        image = image[top:bottom, left:right]
    return preprocess(image, preprocessing)[0][None]


def float_nodes(graph: Any) -> list[str]:
    """The first convolution, and the ONNX nodes from the output convolutions on."""
    wanted = {output.name for output in graph.graph.output}
    names = [node.name for node in graph.graph.node if node.op_type == "Conv"][:1]
    for node in reversed(graph.graph.node):
        if wanted & set(node.output):
            names.append(node.name)
            if node.op_type != "Conv":
                wanted.update(node.input)
    return names


def quantised_onnx(graph: Any, calibration: Calibration) -> Any:
    onnx, quantization = import_extra("onnx", "onnx"), import_extra("onnxruntime.quantization", "onnx")
    feeds = iter(calibration)
    logging.disable(logging.WARNING)  # it advises, through the root logger, a step that this graph does not need
    try:
        with tempfile.TemporaryDirectory() as folder:
            quantization.quantize_static(
                graph,
                Path(folder, "int8.onnx"),
                SimpleNamespace(get_next=lambda: next(feeds, None)),
                per_channel=True,
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
                nodes_to_exclude=float_nodes(graph),
            )
            return onnx.load(Path(folder, "int8.onnx"))
    finally:
        logging.disable(logging.NOTSET)


def quantised_openvino(model: Any, calibration: Calibration) -> Any:
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # nncf makes it remark on CUDA
    nncf = import_extra("nncf", "openvino")
    nncf.set_log_level(logging.ERROR)
    decoding: set[str] = set()  # everything after the output convolutions
    frontier = list(model.get_results())
    while frontier:
        node = frontier.pop()
        if node.get_type_name() != "Convolution" and node.get_friendly_name() not in decoding:
            decoding.add(node.get_friendly_name())
            frontier += [value.get_node() for value in node.input_values()]
    first = [node.get_friendly_name() for node in model.get_ordered_ops() if node.get_type_name() == "Convolution"][:1]
    # By default a range is the mean of each image's, which clips every image above the average.
    full_range = import_extra("nncf.quantization.range_estimator", "openvino").RangeEstimatorParametersSet.MINMAX
    with redirect_stdout(sys.stderr):  # its progress bars
        return nncf.quantize(
            model,
            nncf.Dataset(calibration),
            subset_size=len(calibration),
            preset=nncf.QuantizationPreset.MIXED,  # LeakyReLU's output is lopsided, so activations get a zero point
            ignored_scope=nncf.Scope(names=first + sorted(decoding), validate=False),
            advanced_parameters=nncf.AdvancedQuantizationParameters(
                overflow_fix=nncf.OverflowFix.ENABLE, activations_range_estimator_params=full_range
            ),
        )
