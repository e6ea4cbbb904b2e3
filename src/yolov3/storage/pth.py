"""The state dicts of BobLiu20/YOLOv3_PyTorch and bubbliiiing/yolo3-pytorch: Darknet's layers under other names."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from yolov3.errors import UserError
from yolov3.models.build import Model, build_model
from yolov3.spec import ModelSpec, Preprocessing
from yolov3.storage.darknet.names import class_names_for
from yolov3.storage.darknet.official import STOCK_HEADS, native
from yolov3.storage.darknet.reader import read_cfg
from yolov3.storage.darknet.translate import translate
from yolov3.storage.darknet.weights import stored_tensors

# A head's blocks, its output convolution, and the block before its upsampling.
HEAD_NAMES = [
    ("embedding{}", "embedding{}.conv_out", "embedding{}_cbl"),  # BobLiu20
    ("last_layer{}", "last_layer{}.6", "last_layer{}_conv"),  # bubbliiiing
]


class StateDict:
    """Hands out a file's tensors in the order of a .weights file."""

    def __init__(self, contents: Any, path: Path) -> None:
        items = contents.items() if isinstance(contents, dict) else []
        self.tensors = {str(key).removeprefix("module.").removeprefix("backbone."): value for key, value in items}
        self.path, self.used = path, set[str]()
        if "layer1.ds_conv.weight" not in self.tensors:
            raise UserError(
                f"{path} is neither a yolov3 checkpoint nor a state dict of BobLiu20/YOLOv3_PyTorch or "
                "bubbliiiing/yolo3-pytorch."
            )
        self.units = [
            sum(key.startswith(f"layer{stage}.residual_") and key.endswith(".conv1.weight") for key in self.tensors)
            for stage in range(1, 6)
        ]

    def take(self, *keys: str) -> list[Tensor]:
        for key in keys:
            if not isinstance(self.tensors.get(key), Tensor):
                raise UserError(f"{self.path} lacks the tensor {key}.")
        self.used.update(keys)
        return [self.tensors[key] for key in keys]

    def block(self, conv: str, norm: str) -> list[Tensor]:
        return self.take(
            *(f"{norm}.{key}" for key in ("bias", "weight", "running_mean", "running_var")), f"{conv}.weight"
        )

    def backbone(self) -> list[Tensor]:
        tensors = self.block("conv1", "bn1")
        for stage, units in enumerate(self.units, 1):
            tensors += self.block(f"layer{stage}.ds_conv", f"layer{stage}.ds_bn")
            for unit in (f"layer{stage}.residual_{index}" for index in range(units)):
                tensors += self.block(f"{unit}.conv1", f"{unit}.bn1") + self.block(f"{unit}.conv2", f"{unit}.bn2")
        return tensors

    def heads(self) -> list[Tensor]:
        known = [names for names in HEAD_NAMES if f"{names[0].format(0)}.0.conv.weight" in self.tensors]
        if not known:
            raise UserError(f"{self.path} is only a backbone. Train with backbone.pretrained={self.path}")
        tensors = []
        for level in range(3):
            blocks, output, lateral = (name.format(level) for name in known[0])
            for name in [lateral] * (level > 0) + [f"{blocks}.{index}" for index in range(6)]:
                tensors += self.block(f"{name}.conv", f"{name}.bn")
            tensors += self.take(f"{output}.bias", f"{output}.weight")
        return tensors

    def copy(self, sources: Sequence[Tensor], targets: Sequence[Tensor]) -> None:
        if [source.shape for source in sources] != [target.shape for target in targets]:
            raise UserError(f"The layers in {self.path} do not fit this network: its width, depth or classes differ.")
        for source, target in zip(sources, targets, strict=True):
            target.copy_(source)


def model_from_pth(contents: Any, path: Path, cfg: Path | None, names: Path | None) -> Model:
    """These files store no anchors or input size: they get both projects' defaults, or those of `cfg`."""
    state = StateDict(contents, path)
    tensors = state.backbone() + state.heads()
    if unused := [key for key in state.tensors if key not in state.used and not key.endswith("num_batches_tracked")]:
        raise UserError(f"{path} has layers that YOLOv3 does not, such as {unused[0]}.")
    if cfg is not None:
        spec = read_cfg(cfg)
    else:
        spec = ModelSpec(
            architecture=native(units=state.units),
            class_names=("",) * max(1, len(tensors[-1]) // 3 - 5),
            heads=STOCK_HEADS,
            preprocessing=Preprocessing(size=(416, 416), resize="stretch"),
        )
    model = build_model(spec.model_copy(update={"class_names": class_names_for(path, len(spec.class_names), names)}))
    state.copy(tensors, stored_tensors(translate(model.network).convolutions))
    return model
