"""Darknet's .cfg and .weights files, in and out."""

from yolov3.storage.darknet.network import CfgNetwork

__all__ = ["CfgNetwork"]
