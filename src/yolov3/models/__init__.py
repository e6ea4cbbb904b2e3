"""The networks. The classes exported here are the ones that a checkpoint may name without being trusted."""

from yolov3.models.backbones import Backbone, Darknet, TinyDarknet
from yolov3.models.heads import CoupledHead, DecoupledHead
from yolov3.models.necks import FPN, PAN
from yolov3.models.network import Network, YOLOv3
from yolov3.models.timm_backbone import TimmBackbone

__all__ = [
    "FPN",
    "PAN",
    "Backbone",
    "CoupledHead",
    "Darknet",
    "DecoupledHead",
    "Network",
    "TimmBackbone",
    "TinyDarknet",
    "YOLOv3",
]
