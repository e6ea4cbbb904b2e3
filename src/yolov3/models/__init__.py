"""The networks. The names exported here are the ones a `_target_` may use without being trusted."""

from yolov3.models.backbones import Backbone, Darknet, TinyDarknet
from yolov3.models.network import Network, YOLOv3
from yolov3.models.timm_backbone import TimmBackbone

__all__ = ["Backbone", "Darknet", "Network", "TimmBackbone", "TinyDarknet", "YOLOv3"]
