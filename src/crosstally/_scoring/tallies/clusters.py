"""What is kept of each cluster beside the counts, so that an interval can take the clusters as independent.

Up to `OWN` clusters each keep their counts. More are folded into buckets by a hash of their ids, and a bucket then
stands for a cluster. Both steps depend on the ids alone, and so not on how the rows fell into batches.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from crosstally_kernels.buckets import BUCKETS

from ..._core.axis import Axis
from ..._core.types import Array
from .entries import COARSER_GRIDS, MOST_ENTRIES, NO_ENTRIES, UNSLICED, Entries, concatenated
from .serial import go_together

OWN = 1024
#: On the grid of a sweep each cluster has a histogram, so there are fewer.
OWN_ON_A_GRID = 64
BUCKETS_ON_A_GRID = 32
#: Parts are added up once they have this many entries, and as many as the sum so far.
_PENDING = 2**16
#: The numbers of samples wrap here.
_MOST_NUMBERED = 2**62

#: Clusters that the caller has named; the samples along the first axis; or single rows, for a paired test of scores.
Kind: TypeAlias = Literal["ids", "samples", "rows"]
#: Why none were kept. With "slices", each slice is one sample.
Reason: TypeAlias = Literal["slices", "device", "classes", "size", "mixed", "merged"]


@dataclass(frozen=True, eq=False)
class Clusters:
    kind: Kind
    parts: tuple[Entries, ...] = ()
    lack: Reason | None = None
    #: The number that the next sample would get.
    numbered: int = 0
    #: Whether a slice has one row of each sample, as a label of a multilabel table has, and so needs no clusters.
    only_pooled: bool = False
    #: For a sweep on a grid: the bits of mantissa. With `may_coarsen`, fewer are taken if the entries are too many.
    bits: int | None = None
    may_coarsen: bool = False
    #: The size of the parts that have not been added to the first.
    pending: int = 0
    #: Whether the errors of neighbouring samples went together, before the samples were folded into buckets.
    were_serial: bool = False

    @cached_property
    def entries(self) -> Entries:
        """In the order of the slices. Rows that are not folded stay in the order in which they came."""
        parts = [part for part in self.parts if part.size] or [NO_ENTRIES]
        if buckets := self._buckets(parts):
            parts = [part.folded(buckets) for part in parts]
        found = concatenated(parts)
        if self.kind == "rows" and not buckets:
            if len(found.keys) != 1:
                found = found.where(found.slices.argsort(kind="stable"))
            # The parts would hold every row a second time.
            vars(self)["parts"] = (found,)
            return found
        found = (found if found.scores is not None or found.has_cells else found.as_margins()).grouped(self.bits)
        for bits in COARSER_GRIDS if self.may_coarsen else ():
            if found.size > MOST_ENTRIES:
                found = found.grouped(bits)
        return found

    @cached_property
    def are_serial(self) -> bool:
        """Whether the errors of neighbouring samples go together. Once folded, the first samples speak for all."""
        if self.kind != "samples" or self.lack or self.were_serial:
            return self.were_serial
        if not self.entries.buckets:
            return go_together(self.entries)
        each = [part for part in self.parts if not part.buckets and part.clusters.min(initial=OWN) < OWN]
        return bool(each) and go_together(concatenated([part.where(part.clusters < OWN) for part in each]))

    @property
    def _verdict_to_keep(self) -> bool:
        return bool(self.kind == "samples" and not self.lack and self.entries.buckets and self.are_serial)

    @property
    def _is_exact(self) -> bool:
        return self.bits is None and not self.may_coarsen

    @property
    def are_single_rows(self) -> bool:
        """Whether each entry of its parts is a row, with its exact score."""
        return self.kind == "rows" and self._is_exact and not any(part.buckets for part in self.parts)

    def _buckets(self, parts: Sequence[Entries]) -> int:
        own, buckets = own_and_buckets(not self._is_exact)
        if any(part.buckets for part in parts):
            return min(buckets, *(part.buckets or buckets for part in parts))
        if self.are_single_rows:
            return 0
        if has_more_than(np.concatenate([part.clusters for part in parts]), own):
            return buckets
        return 0

    def holding(self, entries: Entries) -> "Clusters":
        """With entries that are folded and grouped already."""
        result = replace(self, parts=(entries,), pending=0, were_serial=self._verdict_to_keep)
        vars(result)["entries"] = entries
        return result

    def changed(self, change: Callable[[Entries], Entries]) -> "Clusters":
        if self.lack:
            return self
        return replace(self, parts=(change(self.entries),), pending=0, were_serial=self._verdict_to_keep)

    def lacking(self, lack: Reason) -> "Clusters":
        return Clusters(self.kind, (), lack, self.numbered, self.only_pooled)

    def with_parts(self, parts: Sequence[Entries], numbered: int = 0) -> "Clusters":
        pending = self.pending + sum(part.size for part in parts)
        numbered = max(self.numbered, numbered)
        result = replace(self, parts=(*self.parts, *parts), numbered=numbered, pending=pending)
        held = self.parts[0].size if self.parts else 0
        is_due = pending > max(_PENDING, held) and (self.kind != "rows" or not self._is_exact)
        if is_due and self.parts:
            return result.holding(result.entries)
        return result

    def after(self, samples: int) -> "Clusters":
        """These clusters with so many samples before them. Ids stay as they are."""
        if self.kind == "ids" or not samples:
            return self

        def shifted(entries: Entries) -> Entries:
            return entries._replace(clusters=(entries.clusters + samples) % (entries.buckets or _MOST_NUMBERED))

        return replace(self.changed(shifted), numbered=(self.numbered + samples) % _MOST_NUMBERED)

    def on_grid(self, bits: int | None) -> "Clusters":
        if bits is None or bits == self.bits:
            return self
        return replace(self, bits=min(bits, self.bits or bits))

    def pooled(self) -> "Clusters":
        """Of all slices together."""
        if self.lack or self.only_pooled:
            return self
        if self.kind == "rows" and not self.entries.buckets:
            return self.holding(_unsliced(self.entries))
        return self.changed(_unsliced)

    @cached_property
    def _keys(self) -> Axis:
        return Axis(self.entries.keys)

    def select(self, key: Any) -> "Clusters | None":
        """Of one slice."""
        if self.only_pooled:
            return None
        if self.lack:
            return self
        position = self._keys.position(key)
        own = slice(*self.entries.slices.searchsorted([position, position + 1]))
        return self.holding(_unsliced(self.entries.where(own)))

    def renamed(self, old: Sequence[Any], new: Sequence[Any]) -> "Clusters":
        """With other keys for the slices."""
        if self.only_pooled or self.lack:
            return self
        names = dict(zip(old, new, strict=True))
        return self.changed(lambda entries: entries._replace(keys=[names.get(key, key) for key in entries.keys]))


def own_and_buckets(is_on_grid: bool) -> tuple[int, int]:
    """The most clusters that keep their own counts, and the buckets that more are folded into."""
    if is_on_grid:
        return (OWN_ON_A_GRID, BUCKETS_ON_A_GRID)
    return (OWN, BUCKETS)


def _unsliced(entries: Entries) -> Entries:
    return entries._replace(slices=np.zeros(entries.size, np.int8), keys=UNSLICED)


def has_more_than(ids: Array, most: int) -> bool:
    """Whether more than so many are distinct. The first ones often show it."""
    for rows in (16 * most, None) if len(ids) > most else ():
        if np.count_nonzero(np.diff(np.sort(ids[:rows]))) >= most:
            return True
    return False


def merged(*given: Clusters | None) -> Clusters | None:
    """Clusters with the same id or number become one. Rows in none show later, since the totals then differ."""
    found = [each for each in given if each is not None]
    if len(found) < 2:
        return next(iter(found), None)
    first, *others = found
    numbered = max(each.numbered for each in found)
    lacks = {each.lack for each in found if each.lack}
    if len({(each.kind, each.only_pooled) for each in found}) > 1 or (
        "slices" in lacks and not all(each.lack == "slices" for each in found)
    ):
        return Clusters(first.kind, (), "mixed", numbered)
    if lacks:
        return Clusters(first.kind, (), min(lacks), numbered, first.only_pooled)
    for each in others:
        if each.were_serial:
            first = replace(first, were_serial=True)
        if each.may_coarsen:
            first = replace(first, may_coarsen=True)
        else:
            first = first.on_grid(each.bits)
    return first.with_parts([part for each in others for part in each.parts], numbered)


def numbered(clusters: Clusters | None) -> int:
    if clusters is None:
        return 0
    return clusters.numbered
