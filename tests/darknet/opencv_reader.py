"""Run by another Python, which has OpenCV 4: `opencv_reader.py CFG WEIGHTS INPUT.npy OUTPUT.npy`."""

import sys

import cv2
import numpy as np

if __name__ == "__main__":
    cfg, weights, images, out = sys.argv[1:]
    network = cv2.dnn.readNetFromDarknet(cfg, weights)
    network.setInput(np.load(images))
    np.save(out, np.concatenate(network.forward(network.getUnconnectedOutLayersNames())))
