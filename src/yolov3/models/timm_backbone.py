"""Any timm model with feature maps at strides 8, 16 and 32, as a backbone."""

import logging
from typing import Any

from torch import Tensor

from yolov3.errors import UserError, did_you_mean
from yolov3.models.backbones import Backbone
from yolov3.models.blocks import Normalise


def timm_features(name: str, weights_file: str | None = None) -> Any:
    """timm's model `name`, returning every feature map it has."""
    import timm  # a second that Darknet's own backbones need not pay

    # Names with a source ("hf-hub:...") would let a checkpoint make its reader fetch files.
    if ":" in name or not timm.is_model(name):
        raise UserError(f"timm has no model named {name!r}.{did_you_mean(name.split('.')[0], timm.list_models())}")
    try:
        logging.getLogger("timm.models._builder").setLevel(logging.ERROR)  # it lists the classifier as unexpected
        overlay = {"file": weights_file} if weights_file else None
        return timm.create_model(name, bool(weights_file), pretrained_cfg_overlay=overlay, features_only=True)
    except RuntimeError as error:
        raise UserError(f"timm's {name} cannot serve as a backbone: {error}") from error


class TimmBackbone(Backbone):
    strides = (8, 16, 32)

    def __init__(self, name: str) -> None:
        super().__init__()
        self.features = timm_features(name)
        reductions = self.features.feature_info.reduction()
        if not set(self.strides) <= set(reductions):
            raise UserError(f"timm's {name} has maps at strides {reductions}; a backbone needs 8, 16 and 32.")
        deepest = {stride: index for index, stride in enumerate(reductions)}
        self.picked = [deepest[stride] for stride in self.strides]
        self.channels = [self.features.feature_info.channels()[index] for index in self.picked]
        self.channels_last = getattr(self.features, "output_fmt", None) == "NHWC"
        settings = self.features.pretrained_cfg
        self.normalise = Normalise(list(settings["mean"]), list(settings["std"]))

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = self.features(self.normalise(images))
        return [maps[index].permute(0, 3, 1, 2) if self.channels_last else maps[index] for index in self.picked]
