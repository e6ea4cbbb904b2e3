"""A change of hue and saturation that takes one pass over the image, where a trip through HSV takes five."""

from typing import Any

import albumentations
import cv2
import numpy as np

_TO_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])
_FROM_YIQ = np.linalg.inv(_TO_YIQ)


class ColourShift(albumentations.ImageOnlyTransform):
    """Turns the chroma by up to `hue` degrees, and scales it by a factor within 1 +- `saturation`. Greys stay."""

    def __init__(self, hue: float = 18, saturation: float = 0.3, p: float = 0.5) -> None:
        if not (0 <= hue <= 180 and 0 <= saturation <= 1):
            raise ValueError("hue runs from 0 to 180, and saturation from 0 to 1")
        super().__init__(p=p)
        self.hue, self.saturation = hue, saturation

    def get_params(self) -> dict[str, Any]:
        angle = np.radians(self.py_random.uniform(-self.hue, self.hue))
        gain = 1 + self.py_random.uniform(-self.saturation, self.saturation)
        cos, sin = gain * np.cos(angle), gain * np.sin(angle)
        return {"matrix": _FROM_YIQ @ [[1, 0, 0], [0, cos, -sin], [0, sin, cos]] @ _TO_YIQ}

    def apply(self, img: np.ndarray, *_: Any, **params: Any) -> np.ndarray:
        return cv2.transform(img, params["matrix"])
