"""Deciding from the data whether mirrored images keep their labels.

A mirrored left arrow is a right arrow, so the flip would teach a model that the two classes are one. Names cannot
tell, so this looks at a sample of each class's objects: does mirroring them make them look like another class?
"""

from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import cv2
import numpy as np

from yolov3.data.labels import LabelSet
from yolov3.preprocess import resize
from yolov3.ranks import usable_cores

PER_CLASS, LEAST_PER_CLASS, MOST_IMAGES = 32, 3, 1500
CELLS, CELL_SIDE, DIRECTIONS = 6, 6, 8  # of the histograms of edges that describe an object
CHANGED_SHARE = 0.4  # of a class's objects, which must turn into one other class
ONE_SIDED = 0.95  # of a class's objects, which must lie in one half of the image for its place to be what tells it


def flip_is_safe(labels: LabelSet) -> tuple[bool, str]:
    """Whether to mirror training images left to right, and a sentence that says so and why."""
    chosen = _sample(labels)
    classes = labels.objects.labels[chosen]
    if len(np.unique(classes)) > 1:
        seen, mirrored = _describe(labels, chosen)
        before, after = _likeness(seen, seen, classes), _likeness(mirrored, seen, classes)
        if pairs := _turned_by_look(before, after, classes) or _turned_by_place(labels, after, classes):
            first, second, how = pairs[0]
            names = labels.class_names
            return False, f"The left-right flip is off: mirrored, {names[first]!r} {how} {names[second]!r}."
    return True, "The left-right flip is on: no class turns into another when mirrored."


def _sample(labels: LabelSet) -> np.ndarray:
    """Some objects of each class, sorted, from few enough images to decode in seconds."""
    objects, owners = labels.objects, labels.owners
    rank = np.random.default_rng(0).permutation(len(labels))[owners]
    usable = np.flatnonzero(~objects.crowd & ((objects.xyxy[:, 2:] - objects.xyxy[:, :2]).min(axis=1) >= 4))
    usable = usable[np.lexsort((rank[usable], objects.labels[usable]))]
    classes = objects.labels[usable]
    position = np.arange(len(usable)) - np.searchsorted(classes, classes)  # within its class
    enough = np.bincount(classes)[classes] >= LEAST_PER_CLASS
    for most in range(PER_CLASS, LEAST_PER_CLASS, -4):
        chosen = usable[enough & (position < most)]
        if len(np.unique(owners[chosen])) <= MOST_IMAGES:
            break
    return np.sort(chosen)


def _describe(labels: LabelSet, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[objects, features] of length 1, for the objects as they are and mirrored."""
    owners = labels.owners[chosen]

    def crops(index: int) -> list[np.ndarray]:
        image, xyxy = labels.image(index), labels.objects.xyxy[chosen[owners == index]].round().astype(int)
        return [resize(image[y0:y1, x0:x1], (CELLS * CELL_SIDE,) * 2) for x0, y0, x1, y1 in xyxy]

    with ThreadPoolExecutor(usable_cores()) as pool:
        pictures = [crop for found in pool.map(crops, np.unique(owners).tolist()) for crop in found]
    features = np.array([[_edges(picture), _edges(picture[:, ::-1])] for picture in pictures])
    features -= features.mean(axis=(0, 1))  # what all objects share tells no class from another
    features /= np.maximum(np.linalg.norm(features, axis=2, keepdims=True), 1e-6)
    return features[:, 0], features[:, 1]


def _edges(picture: np.ndarray) -> np.ndarray:
    """How much edge of each direction lies in each cell, whatever the colours on its two sides."""
    down, across = np.gradient(cv2.GaussianBlur(picture.astype(np.float32), (0, 0), 0.8), axis=(0, 1))
    angle = np.arctan2(2 * (down * across).sum(2), (across**2 - down**2).sum(2))  # twice the direction
    centres = np.linspace(0, 2 * np.pi, DIRECTIONS, endpoint=False, dtype=np.float32)
    votes = np.sqrt((down**2 + across**2).sum(2, keepdims=True)) * np.cos(angle[..., None] - centres).clip(0) ** 4
    cells = votes.reshape(CELLS, CELL_SIDE, CELLS, CELL_SIDE, DIRECTIONS).sum(axis=(1, 3)).ravel()
    return cells / max(float(np.linalg.norm(cells)), 1e-6)


def _likeness(queries: np.ndarray, seen: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """[objects, classes] the mean likeness to the nearest quarter of each class, an object's own picture aside."""
    likeness = np.full((len(queries), classes.max() + 1), -1.0)
    for label in np.unique(classes):
        members = np.flatnonzero(classes == label)
        similar = queries @ seen[members].T
        similar[members, np.arange(len(members))] = -1
        likeness[:, label] = np.sort(similar)[:, -max(1, len(members) // 4) :].mean(axis=1)
    return likeness


def _turned_by_look(before: np.ndarray, after: np.ndarray, classes: np.ndarray) -> list[tuple[int, int, str]]:
    """Pairs of classes where objects are recognised as the first, and once mirrored as the second."""
    rows, becomes = np.arange(len(classes)), after.argmax(axis=1)
    # Some class is always the nearest. It counts only if mirroring closed most of the gap to it.
    gap = before[rows, classes] - before[rows, becomes]
    turned = (before.argmax(axis=1) == classes) & (becomes != classes)
    turned &= after[rows, becomes] - before[rows, becomes] > np.maximum(gap / 2, 0.1)
    pairs, counts = np.unique(np.column_stack([classes, becomes])[turned], axis=0, return_counts=True)
    clear = counts >= np.maximum(LEAST_PER_CLASS, CHANGED_SHARE * np.bincount(classes)[pairs[:, 0]])
    return [(first, second, "looks like") for first, second in pairs[clear].tolist()]


def _turned_by_place(labels: LabelSet, after: np.ndarray, classes: np.ndarray) -> list[tuple[int, int, str]]:
    """Pairs of classes that look alike and keep to opposite halves of the image, as two lane markings do."""
    objects = labels.objects
    on_left = objects.xyxy[:, [0, 2]].sum(axis=1) < labels.sizes[labels.owners, 1]
    counts = np.bincount(objects.labels)
    left_share = np.bincount(objects.labels, on_left) / np.maximum(counts, 1)
    sided = [label for label in np.unique(classes) if counts[label] >= 10 and abs(left_share[label] - 0.5) > 0.4]
    becomes = after.argmax(axis=1)
    return [
        (first, second, "takes the place of")
        for first, second in permutations(sided, 2)
        if min(left_share[first], 1 - left_share[second]) >= ONE_SIDED
        and (becomes[classes == first] == second).mean() + (becomes[classes == second] == first).mean() >= 0.5
    ]
