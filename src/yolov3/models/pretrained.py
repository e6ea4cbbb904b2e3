"""ImageNet weights from timm, for timm's own backbones and for our Darknet-53."""

from typing import Any

from torch import nn

from yolov3.errors import UserError
from yolov3.models.backbones import Backbone, Darknet
from yolov3.models.timm_backbone import TimmBackbone, timm_features

DARKNET53 = "darknet53.c2ns_in1k"
HUB_TIMEOUT = 5  # seconds


def fetch(name: str) -> Any:
    """timm's model `name` with its published weights, from the local cache if they are in it."""
    import huggingface_hub as hub
    import timm

    try:
        repository = timm.models.get_pretrained_cfg(name).hf_hub_id  # type: ignore[union-attr]
    except (AttributeError, RuntimeError):
        repository = None
    if not repository:
        raise UserError(f"timm publishes no weights for {name}. For random ones, add backbone.pretrained=null.")
    file = hub.try_to_load_from_cache(repository, "model.safetensors")
    if not isinstance(file, str):
        try:
            # Asking once, briefly, spares a machine with no network the download's long retries.
            hub.get_hf_file_metadata(hub.hf_hub_url(repository, "model.safetensors"), timeout=HUB_TIMEOUT)
            file = hub.hf_hub_download(repository, "model.safetensors")
        except Exception as error:  # the client's error types change with its HTTP library
            raise UserError(
                f"The ImageNet weights {repository} could not be downloaded ({str(error).strip().splitlines()[0]}).\n"
                f"  With a network, fetch them once with: hf download {repository} model.safetensors\n"
                "  Or start from a file with backbone.pretrained=PATH/darknet53.conv.74,\n"
                "  or from random weights with backbone.pretrained=null."
            ) from error
    return timm_features(name, file)


def darknet_arguments(source: Any) -> dict[str, Any]:
    """What our Darknet needs in order to compute what timm's does: timm's slope is 0.01, and it normalises."""
    slope = next(layer.negative_slope for layer in source.modules() if isinstance(layer, nn.LeakyReLU))
    return {"slope": slope, "normalise": {key: list(source.pretrained_cfg[key]) for key in ("mean", "std")}}


def copy_weights(source: nn.Module, backbone: Backbone) -> None:
    if isinstance(backbone, TimmBackbone):
        backbone.features.load_state_dict(source.state_dict())
        return
    # Both list their tensors in the order of execution.
    backbone.load_state_dict(dict(zip(backbone.state_dict(), source.state_dict().values(), strict=True)))


def check_fit(name: str, backbone: Backbone) -> None:
    """Refuse weights for another network, before they are downloaded."""
    shapes = [[tensor.shape for tensor in model.state_dict().values()] for model in (timm_features(name), backbone)]
    if not isinstance(backbone, Darknet | TimmBackbone) or shapes[0] != shapes[1]:
        raise UserError(
            f"The weights timm/{name} do not fit this backbone. ImageNet weights exist for the full-size "
            "backbone=darknet53 and for backbone=timm/NAME. For random ones, add backbone.pretrained=null."
        )
