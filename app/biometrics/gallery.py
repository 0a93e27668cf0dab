"""Searching many templates for one probe."""

from collections.abc import Collection, Sequence
from typing import Literal

import numpy as np
import simsimd
from numpy.typing import NDArray

from app.audio.units import Floats

# A lead of 0.5 means that the runner-up is three times likelier to be chance.
_CLEAR_LEAD = 0.5

Miss = Literal["gallery_too_large", "below_threshold", "ambiguous"]


def why_no_match(ranked: Sequence[float], threshold: float, trusted: float) -> Miss | None:
    """None where the first of these falling scores is a match."""
    if threshold > trusted:
        return "gallery_too_large"
    if not ranked[0] >= threshold:
        return "below_threshold"
    if len(ranked) > 1 and ranked[0] - ranked[1] < _CLEAR_LEAD:
        return "ambiguous"
    return None


class Gallery:
    """Templates of one embedding space, in a byte a dimension. Ids are 32 hexadecimal digits.

    Nothing is kept for an entry but its rows of three arrays, so a million take about 230 MB.
    """

    def __init__(self) -> None:
        self._count = 0
        self._ids = np.zeros((0, 16), np.uint8)
        self._matrix = np.zeros((0, 0), np.int8)
        self._steps = np.zeros(0, np.float32)

    def __len__(self) -> int:
        return self._count

    def add(self, ids: Sequence[str], templates: Floats) -> None:
        """None of `ids` may be there already."""
        rows = slice(self._count, self._count + len(ids))
        if rows.stop > len(self._ids):
            # In place, so that a large gallery is never in memory twice.
            size = rows.stop + rows.stop // 8
            self._ids.resize((size, 16), refcheck=False)
            self._matrix.resize((size, templates.shape[1]), refcheck=False)
            self._steps.resize(size, refcheck=False)
        self._ids[rows] = _packed(ids)
        self._matrix[rows], self._steps[rows] = _in_bytes(templates)
        self._count = rows.stop

    def discard(self, ids: Collection[str]) -> None:
        if not ids:
            return
        # An id ends in random bytes, and two of them rule nearly every row out.
        endings = np.zeros(1 << 16, bool)
        endings[_packed(ids).view(np.uint16)[:, -1]] = True
        [rows] = np.nonzero(endings[self._ids.view(np.uint16)[: self._count, -1]])
        for row in reversed(rows):
            if self._id(row) in ids:
                self._count -= 1
                for array in (self._ids, self._matrix, self._steps):
                    array[row] = array[self._count]
                    array[self._count] = 0

    def nearest(self, probe: Floats, count: int) -> list[str]:
        """The ids with the highest cosines, give or take the rounding, in no order."""
        if count >= self._count:
            return list(map(self._id, range(self._count)))
        [rounded], _ = _in_bytes(probe[None])
        products = simsimd.cdist(
            rounded[None], self._matrix[: self._count], "dot", out_dtype="float32"
        )
        cosines = np.asarray(products)[0] * self._steps[: self._count]
        return list(map(self._id, np.argpartition(cosines, -count)[-count:]))

    def _id(self, row: int) -> str:
        return bytes(self._ids[row]).hex()


def _packed(ids: Collection[str]) -> NDArray[np.uint8]:
    return np.frombuffer(bytes.fromhex("".join(ids)), np.uint8).reshape(-1, 16)


def _in_bytes(vectors: Floats) -> tuple[NDArray[np.int8], Floats]:
    steps = np.abs(vectors).max(axis=1) / 127
    return np.round(vectors / steps[:, None]).astype(np.int8), steps
