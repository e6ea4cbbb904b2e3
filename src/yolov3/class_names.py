"""Matching two lists of classes by name."""

import re
import unicodedata
from collections.abc import Sequence

# VOC's and Darknet's words for COCO's classes. "pottedplant" and "diningtable" differ only by a space.
SYNONYMS = {"motorbike": "motorcycle", "aeroplane": "airplane", "sofa": "couch", "tvmonitor": "tv"}


def match_classes(names: Sequence[str], others: Sequence[str]) -> dict[int, int]:
    """Index in `names` to index in `others`, one to one. Equal names pair first, then other spellings."""
    matches: dict[int, int] = {}
    for key in (str, _plain):
        free: dict[str, list[int]] = {}
        for other in sorted(set(range(len(others))) - set(matches.values())):
            free.setdefault(key(others[other]), []).append(other)
        for index, name in enumerate(names):
            if index not in matches and free.get(key(name)):
                matches[index] = free[key(name)].pop(0)
    return dict(sorted(matches.items()))


def listing(names: Sequence[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _plain(name: str) -> str:
    """In lower case, and without separators between letters. Those beside digits may matter: "1-1" is not "11"."""
    word = re.sub(r"(?<=[a-z])[\s_/-]+(?=[a-z])", "", unicodedata.normalize("NFKC", name).casefold().strip())
    return SYNONYMS.get(word, word)
