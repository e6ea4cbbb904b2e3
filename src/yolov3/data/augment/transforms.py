"""The albumentations transforms that users list in YAML."""

import warnings

import numpy as np

from yolov3.components import instantiate
from yolov3.data.augment.geometry import Sample
from yolov3.data.augment.settings import AugmentSettings
from yolov3.errors import UserError
from yolov3.preprocess import preprocess
from yolov3.spec import Preprocessing


class Transforms:
    """Applied to a finished canvas. One that changes the size is letterboxed back to it."""

    def __init__(self, settings: AugmentSettings) -> None:
        import albumentations  # slow to import, and some recipes list no transforms

        with warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)  # albumentations only warns of arguments it ignores
            try:
                steps = [instantiate(step) for step in settings.transforms.values() if step]
            except UserWarning as warning:
                raise UserError(f"augment.transforms: {warning}") from warning
        self.moves_boxes = not all(isinstance(step, albumentations.ImageOnlyTransform) for step in steps)
        box_rules = albumentations.BboxParams(
            "pascal_voc", clip=True, filter_invalid_bboxes=True, min_visibility=settings.min_visible
        )
        self.pipeline = albumentations.Compose(steps, bbox_params=box_rules if self.moves_boxes else None)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        # Left alone, the pipeline's own generator would draw one sequence in every worker and epoch.
        self.pipeline.set_random_seed(int(rng.integers(2**32)))
        if not self.moves_boxes:
            return sample._replace(image=_checked(self.pipeline(image=sample.image)["image"]))
        numbered = np.column_stack([sample.xyxy, np.arange(len(sample.xyxy))]).astype(np.float32)
        result = self.pipeline(image=sample.image, bboxes=numbered)
        boxes = np.asarray(result["bboxes"], np.float32).reshape(-1, 5)
        kept = boxes[:, 4].round().astype(int)
        image, placement = preprocess(_checked(result["image"]), Preprocessing(size=sample.image.shape[:2]))
        return Sample(image, placement.to_input(boxes[:, :4]), sample.labels[kept], sample.weights[kept])


def _checked(image: np.ndarray) -> np.ndarray:
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.shape[2:] != (3,):
        raise UserError("augment.transforms must give uint8 RGB arrays: leave out Normalize, ToFloat and ToTensorV2.")
    return image
