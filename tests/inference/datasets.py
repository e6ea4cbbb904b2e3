"""A small COCO data set of scenes that the colour model gets right."""

import json

from tests.inference.models import save_scene

CATEGORIES = {"Blue": 7, "red": 20, "purple": 31}  # another order and spelling than the model's, and no green


def colour_data(root, splits=("train", "val")):
    """Each image has a red and a blue square. In "train" the blue ones are labelled purple, which tells it apart."""
    (root / "annotations").mkdir(parents=True)
    for number, split in enumerate(splits):
        images, annotations = [], []
        for n in range(3):
            squares = {"red": (64 * n, 0, 64 * n + 64, 64), "blue": (64 * number, 64, 64 * number + 64, 128)}
            save_scene(root / split / f"{split}{n}.png", squares | {"green": (192, 0, 256, 64)})
            images.append({"id": 100 + n, "file_name": f"{split}{n}.png", "width": 256, "height": 128})
            for name, xyxy in zip(["red", "purple" if split == "train" else "Blue"], squares.values(), strict=True):
                box = {"bbox": [*xyxy[:2], 64, 64], "area": 4096, "iscrowd": 0, "category_id": CATEGORIES[name]}
                annotations.append({"id": len(annotations) + 1, "image_id": 100 + n, **box})
        categories = [{"id": id_, "name": name} for name, id_ in CATEGORIES.items()]
        contents = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
        (root / "annotations" / f"instances_{split}.json").write_text(json.dumps(contents))
    return root
