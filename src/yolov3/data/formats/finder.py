"""Finding a file from the imperfect name that labels give it."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import Any

from yolov3.data.formats.tree import Tree, base, is_image, loosely, parent, stem
from yolov3.data.split_names import name_in, role


class Finder:
    """Looks files up by stem, so that a wrong folder, extension or case does not matter."""

    def __init__(self, paths: Iterable[str], tree: Tree) -> None:
        self.paths, self.tree = list(paths), tree
        self._namesakes: dict[str, _Candidates] = {}

    @cached_property
    def by_stem(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self.paths:
            found.setdefault(loosely(stem(path)), []).append(path)
        return found

    @cached_property
    def _roles(self) -> dict[str, str]:
        return {folder: role(self.tree.split_of(folder)) for folder in set(map(parent, self.paths))}

    @cached_property
    def _roles_present(self) -> set[str]:
        return set(self._roles.values()) & {"train", "val", "test"}

    def stem_for(self, reference: str) -> str | None:
        """The stem that the files meant have, if any does. "a.jpg.txt" may label "a.jpg.jpg", or else "a.jpg"."""
        name = stem(reference)
        for candidate in (name, base(reference) if is_image(reference) else stem(name)):
            if loosely(candidate) in self.by_stem:
                return candidate
        return None

    def find(self, reference: str, near: str, split: str = "") -> list[str]:
        """The best matches for a name written in or beside the file `near`. Several mean a tie."""
        reference = reference.replace("\\", "/")
        if (name := self.stem_for(reference)) is None:
            return []
        paths, allowed = self.by_stem[key := loosely(name)], None
        if (wanted := role(split)) in self._roles_present:
            # Splits often number their files alike. A missing val/1.jpg must not be replaced by train/1.jpg.
            allowed = ("", wanted, role(name_in(parent(reference))))
        if len(paths) == 1:
            return paths if allowed is None or self._roles[parent(paths[0])] in allowed else []
        found = self._namesakes.get(key) or self._namesakes.setdefault(key, _Candidates(paths))
        if allowed:
            found = found.having(allowed, lambda path: self._roles[parent(path)] in allowed, True)
        return self._best(found, name, reference, near, split).distinct

    def _best(self, found: "_Candidates", name: str, reference: str, near: str, split: str) -> "_Candidates":
        """Each preference narrows what the earlier ones left, unless it would leave nothing."""
        near_folders = near.split("/")[:-1]
        found = found.sharing_folders(reference.split("/")[:-1], from_end=True)
        if stem(near).startswith("instances_"):  # COCO names a split's file after its folder
            found = found.preferring("folder", lambda path: base(parent(path)), stem(near).removeprefix("instances_"))
        if role(split):
            found = found.preferring("role", lambda path: self._roles[parent(path)], role(split))
        return (
            found.preferring("split", lambda path: self.tree.split_of(parent(path)), split)
            .sharing_folders(near_folders, from_end=False)
            .sharing_folders(near_folders, from_end=True)
            .preferring("loose name", lambda path: loosely(base(path)), loosely(base(reference)))
            .preferring("stem", stem, name)
            .preferring("name", base, base(reference))
            .preferring("not masks", lambda path: base(parent(path)).lower() in ("jpegimages", "images"), True)
        )


class _Candidates:
    """Files with one stem. They are grouped by each feature once, so that a search among thousands stays quick."""

    def __init__(self, paths: list[str]) -> None:
        self.paths = paths
        self._groups: dict[Hashable, dict[Any, _Candidates]] = {}

    def having(self, feature: Hashable, of: Callable[[str], Any], value: Any) -> "_Candidates":
        """Those for which `of` gives this value. `feature` is the name under which its results are kept."""
        if feature not in self._groups:
            groups = defaultdict(list)
            for path in self.paths:
                groups[of(path)].append(path)
            self._groups[feature] = {key: self if len(groups) == 1 else _Candidates(groups[key]) for key in groups}
        return self._groups[feature].get(value, _NONE)

    def preferring(self, feature: Hashable, of: Callable[[str], Any], value: Any) -> "_Candidates":
        narrowed = self.having(feature, of, value) if len(self.paths) > 1 else self
        return narrowed if narrowed.paths else self

    def sharing_folders(self, folders: list[str], from_end: bool) -> "_Candidates":
        """Those whose folders begin, or end, with the most of these."""
        found, step = self, -1 if from_end else 1
        for depth, name in enumerate(folders[::step]):
            if len(found.paths) < 2:
                break

            def folder_at(path: str, depth: int = depth) -> str | None:
                return next(iter(path.split("/")[:-1][::step][depth:]), None)

            if not (narrowed := found.having((step, depth), folder_at, name)).paths:
                break
            found = narrowed
        return found

    @cached_property
    def distinct(self) -> list[str]:
        """Links to one file are no tie."""
        is_one = len(self.paths) < 2 or len(set(map(os.path.realpath, self.paths))) == 1
        return self.paths[:1] if is_one else self.paths


_NONE = _Candidates([])
