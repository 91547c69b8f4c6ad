"""Named clusters on a device, where they are counted as slices and then made into clusters on the host."""

from dataclasses import replace
from typing import Any

import numpy as np

from crosstally_kernels.buckets import BUCKETS, buckets_of

from .._core.clusters import BUCKETS_ON_A_GRID, OWN, OWN_ON_A_GRID, Clusters
from .._core.entries import UNSLICED
from .._core.errors import InputError, Words
from .._core.sweep_counts import as_clusters
from .._core.tally import Tally
from .._inputs.cluster_ids import IdTable
from .._inputs.codes import Codes
from .._inputs.columns import Values
from .._inputs.encoder import Encoder
from .device_codes import Coded, beside, library_of, to_host


def bucketed(column: Coded, is_sweep: bool) -> tuple[Coded, int]:
    """The ids as integers, or if they are too many their buckets; and the number of those. A missing id is None."""
    occurring = to_host(library_of(column.index).unique(column.index.reshape(-1)))
    codes: Codes = Encoder().labels(Values(column.columns[0][occurring]), "cluster")
    table = IdTable()
    ids, missing = table.of_rows(codes), table.missing(codes)
    own, buckets = (OWN_ON_A_GRID, BUCKETS_ON_A_GRID) if is_sweep else (OWN, BUCKETS)
    buckets = buckets if len(ids) > own else 0
    distinct, index = np.unique(buckets_of(ids).astype(np.int64) % buckets if buckets else ids, return_inverse=True)
    lookup = np.zeros(column.size, np.int64)
    lookup[occurring] = index if missing is None else np.where(missing, len(distinct), index)
    return Coded(beside(column.index, lookup)[column.index], [np.array([*distinct.tolist(), None], object)]), buckets


def with_clusters_from(apart: Tally, tally: Tally, buckets: int, has_tuples: bool, name: str) -> Tally:
    """Each key of `apart` is that of a slice of `tally`, and then a cluster."""
    assert apart.slices is not None
    keys: list[Any] = [key[:-1] if has_tuples else key[0] if key[1:] else None for key in apart.slices.labels]
    ids = [key[-1] for key in apart.slices.labels]
    counted = [_has_rows(apart.select(at)) if each is None else True for at, each in enumerate(ids)]
    if any(each is None and has_rows for each, has_rows in zip(ids, counted, strict=True)):
        problem = f"{name} has a NaN, but every row that is counted needs a cluster."
        raise InputError(problem, "fill it in", Words("leave the row out with {where}"))
    ids = [each or 0 for each in ids]
    if tally.sweep is not None:
        return _of_sweeps(apart, tally, keys, ids, buckets)
    (counts,), distinct = apart.matrices, {key: at for at, key in enumerate(dict.fromkeys(keys))}
    table = counts.sheet_by_slice()
    rows, counters = table.nonzero()
    slices = np.array([distinct[key] for key in keys], np.int64)[rows]
    entries = counts.layout.entries(np.array(ids, np.int64)[rows], counters, table[rows, counters], slices)
    tally.matrices[0].clusters = Clusters("ids", (entries._replace(keys=tuple(distinct) or UNSLICED, buckets=buckets),))
    return tally


def _has_rows(tally: Tally) -> bool:
    return bool(tally.sweep.total if tally.sweep else tally.matrices[0].table.any())


def _of_sweeps(apart: Tally, tally: Tally, keys: list[Any], ids: list[int], buckets: int) -> Tally:
    sweeps = {}
    for key, sweep in (tally.sweeps or {None: tally.each_sweep[0]}).items():
        own = [at for at, each in enumerate(keys) if each == key]
        clusters = as_clusters([apart.select(at).each_sweep[0] for at in own], [ids[at] for at in own], "ids", buckets)
        sweeps[key] = replace(sweep, clusters=clusters)
    if tally.sweeps is None:
        return Tally(sweep=sweeps[None])
    return Tally(sweep=tally.each_sweep[0].blank(), sweeps=sweeps)
