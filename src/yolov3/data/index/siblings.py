"""Finding the images that show one scene: augmented copies of a photograph, and neighbouring frames of a video."""

import os
import re
from collections.abc import Iterable

import numpy as np
from scipy.fft import dctn
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from yolov3.data.formats.tree import parent, stem
from yolov3.data.labels import LabelSet

NEIGHBOURS = 8  # compared closely with each image
FREQUENCIES = 5  # along each side, in the sketch by which neighbours are found
CHUNK = 2048
_ROBOFLOW = re.compile(r"(.+)\.rf\.[0-9A-Za-z]{16,}")
_CHANGE = (
    r"(?:aug(?:mented|mentation)?|copy|[hv]?flip(?:ped|[hv]|lr|ud)?|mirror(?:ed)?|rot(?:ated?|ation)?|blur(?:red)?"
    r"|nois[ey]|bright(?:ness|er)?|darker|crop(?:ped)?|shear(?:ed)?|zoom(?:ed)?|shift(?:ed)?|orig(?:inal)?)"
)
_AFFIXES = re.compile(rf"^(?:{_CHANGE}\d*[ _.-]+(?:\d+[ _.-]+(?=\D))?)+|(?:[ _.-]+{_CHANGE}(?:[ _.-]?\d+)?)+$", re.I)


def sibling_groups(labels: LabelSet, likeness: float | None, by_name: bool = True) -> np.ndarray:
    """[images] a number for each, shared by its siblings.

    Identical pictures always are siblings. So are those whose thumbnails correlate by `likeness`, mirrored or turned
    if need be, and those that are named as copies of one photograph.
    """
    pairs = [_equal(labels.facts["pixel_digest"].tolist())]
    if by_name:
        pairs.append(_equal(map(original_name, map(os.fsdecode, labels.paths.tolist()))))
    groups = _components(pairs, len(labels))
    compared = np.arange(len(labels))
    while likeness is not None:
        # A cluster larger than NEIGHBOURS hides the next one, so the groups found are compared in turn.
        pairs.append(compared[_alike(labels.facts["thumbnail"][compared], likeness)])
        before, groups = groups.max(), _components(pairs, len(labels))
        if groups.max() == before:
            break
        compared = np.unique(groups, return_index=True)[1]
    return groups


def original_name(path: str) -> str:
    """What "a_jpg.rf.HASH.jpg", "a_flip.jpg" and "aug_2_a.jpg" are copies of, within their folder."""
    name = stem(path)
    if roboflow := _ROBOFLOW.fullmatch(name):
        return roboflow[1]
    return f"{parent(path)}/{_AFFIXES.sub('', name) or name}"


def _equal(keys: Iterable[object]) -> np.ndarray:
    """[n, 2] pairs each position with the first that has its key."""
    first: dict[object, int] = {}
    return np.array([(index, first.setdefault(key, index)) for index, key in enumerate(keys)])


def _components(pairs: list[np.ndarray], count: int) -> np.ndarray:
    links = np.concatenate(pairs)
    return connected_components(coo_array((np.ones(len(links), bool), links.T), (count, count)), directed=False)[1]


def _alike(thumbnails: np.ndarray, likeness: float) -> np.ndarray:
    """[n, 2] pairs of positions."""
    pictures = thumbnails.astype(np.float32)
    pictures -= pictures.mean(axis=(1, 2), keepdims=True)
    norms = np.linalg.norm(pictures, axis=(1, 2), keepdims=True)
    pictures /= np.maximum(norms, 1)
    # Mirroring changes only the signs of cosine coefficients, and a quarter turn transposes them.
    sketches = np.abs(dctn(pictures, axes=(1, 2), norm="ortho")[:, :FREQUENCIES, :FREQUENCIES])
    sketches = (sketches + sketches.transpose(0, 2, 1))[:, *np.triu_indices(FREQUENCIES)] / 2
    reach = np.sqrt(2 * (1 - likeness))  # no two pictures that alike have sketches farther apart
    nearest = KDTree(sketches).query(sketches, NEIGHBOURS + 1, eps=1, distance_upper_bound=2 * reach)[1]
    candidates = np.column_stack([np.arange(len(pictures)).repeat(NEIGHBOURS + 1), nearest.ravel()])
    candidates = candidates[(candidates[:, 1] < len(pictures)) & (candidates[:, 0] != candidates[:, 1])]
    alike = np.zeros(len(candidates), bool)
    for start in range(0, len(candidates), CHUNK):
        first, second = pictures[candidates[start : start + CHUNK].T]
        for side in (second, second.transpose(0, 2, 1)):
            for view in (side, side[:, ::-1], side[:, :, ::-1], side[:, ::-1, ::-1]):
                alike[start : start + CHUNK] |= np.einsum("nij,nij->n", first, view) >= likeness
    return candidates[alike]
