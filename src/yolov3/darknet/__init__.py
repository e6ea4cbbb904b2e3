"""Darknet's .cfg and .weights files, in and out."""

from yolov3.darknet.network import CfgNetwork

__all__ = ["CfgNetwork"]
