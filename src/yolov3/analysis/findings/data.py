"""Findings in the data set, which hold whatever the model scores."""

from yolov3.analysis.findings import remedies
from yolov3.analysis.findings.facts import Facts, Finding
from yolov3.class_names import listing

ANCHOR_GAIN = 0.05  # of mean shape IoU, from fitting
FEW_BOXES = 30
VARIED_CLASSES = 20  # with so many, most images are backgrounds to each class


def scored_on_training_images(facts: Facts) -> Finding | None:
    shared, total = facts.data.shared_images, len(facts.data.val_paths)
    if not shared:
        return None
    evidence = f"{shared:,} of the {total:,} validation images are training images too, so new images will score lower."
    overrides = [] if facts.data.val_split == "holdout" else ["data.val=holdout"]
    # Once a good part is shared, no other figure on the page can be trusted.
    return Finding("The score comes from the training images", evidence, overrides, stake=10 * shared / max(1, total))


def poor_anchors(facts: Facts) -> Finding | None:
    """`weights` have learnt their boxes from their own anchors, so they are left with them."""
    now, fitted = facts.data.anchor_iou, facts.data.fitted_anchor_iou
    if fitted - now < ANCHOR_GAIN or facts.setting("model.anchors") == "fit" or facts.setting("weights"):
        return None
    evidence = f"A training box's best anchor has a mean shape IoU of {now:.2f}. Fitted anchors reach {fitted:.2f}."
    return Finding("The anchors fit the boxes badly", evidence, ["model.anchors=fit"], stake=(fitted - now) / 5)


def rare_classes(facts: Facts) -> Finding | None:
    rare = sorted((count, name) for name, count in facts.data.train_boxes.items() if count < FEW_BOXES)
    if not rare:
        return None
    listed = listing([f"{name} ({count})" for count, name in rare], most=8)
    evidence = f"Under {FEW_BOXES} training boxes: {listed}. Label more of them."
    return Finding("Some classes have too few examples", evidence, remedies.pretrained(facts))


def no_backgrounds(facts: Facts) -> Finding | None:
    if facts.data.background_images != 0 or facts.setting("data.backgrounds"):
        return None
    if len(facts.data.train_boxes) >= VARIED_CLASSES:
        return None
    evidence = (
        "Every training image holds an object, so the model may find one in any picture, and no score here would "
        "show it. If it will meet pictures without objects, put some in a folder, and add data.backgrounds= with "
        "that folder's path."
    )
    return Finding("There are no background images", evidence, [], stake=-1)
