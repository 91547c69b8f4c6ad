"""Folders whose files are not all live: they also hold rows that were replaced, deleted or never committed."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

from ..._core.errors import InputError
from ..._core.labels import show_some
from .folders import Folders, names_along, upwards
from .shards import in_natural_order

#: The folders that mark a table whose log says which of its files are live.
_LOGS = {"_delta_log": "a Delta table", ".hoodie": "a Hudi table", "_spark_metadata": "the output of a Spark stream"}
_READERS = {
    "_delta_log": "with the delta extra, name the table's own folder if it is on this machine, and choose partitions "
    "with a filter; or pass data=deltalake.DeltaTable({!r})"
}
_ICEBERG = "pass data=pyiceberg.table.StaticTable.from_metadata({!r}).scan().to_arrow_batch_reader()"
_LIVE_FILES = "if you know which files are live, copy those, or pass pyarrow.dataset.dataset(files) as data="
_CACHE = re.compile(r"cache-.*\.arrow")


def check_all_are_live(files: Sequence[str], folders: Folders) -> None:
    by_folder = defaultdict(list)
    for folder, name in map(os.path.split, files):
        by_folder[folder].append(name)
    seen: set[str] = set()
    for folder, names in by_folder.items():
        for each in takewhile(lambda each: each not in seen, upwards(folders.resolved(folder))):
            _check_no_log(each, folders)
            seen.add(each)
        _check_commits(folder, names, folders)
        _check_copies(folder, names, folders)


def _check_no_log(folder: str, folders: Folders) -> None:
    shown = folders.shown(folder)
    logs = [
        (kind, _READERS.get(name, "").format(shown)) for name, kind in _LOGS.items() if folders.has_folder(folder, name)
    ]
    if os.path.basename(folder) == "data":
        metadata = folder.removesuffix("data") + "metadata"
        versions = in_natural_order(name for name in folders.files_in(metadata) if ".metadata.json" in name)
        for newest in [name for name in versions if not name.startswith(".")][-1:]:
            logs.append(("the data of an Iceberg table", _ICEBERG.format(folders.shown(f"{metadata}/{newest}"))))
    for kind, reader in logs[:1]:
        problem = f"{shown!r} is {kind}, whose files may also hold deleted rows."
        raise InputError(problem, reader or "pass a Spark DataFrame of it as data=", "export it first", _LIVE_FILES)


def _check_commits(folder: str, names: Sequence[str], folders: Folders) -> None:
    """Databricks marks the start of each write, and then commits the files that it has added and removed."""
    marks = [name for name in folders.files_in(folder) if name.startswith(("_started_", "_committed_"))]
    shown = repr(folders.shown(folder))
    for mark in sorted(marks):
        if mark.startswith("_started_"):
            if mark.replace("_started_", "_committed_") not in marks:
                problem = f"{shown} has {mark} and no commit of it, so it holds the files of an unfinished write."
                raise InputError(problem, "export it first", _LIVE_FILES)
            continue
        removed = []
        with suppress(json.JSONDecodeError):
            removed = json.loads(folders.read(folder, mark)).get("removed", ())
        if stale := sorted(set(removed).intersection(names)):
            problem = f"{shown} still holds files that {mark} has replaced: {show_some(stale, 3, 200)}."
            raise InputError(problem, "vacuum it first", _LIVE_FILES)


def _check_copies(folder: str, names: Sequence[str], folders: Folders) -> None:
    shown = repr(folders.shown(folder))
    if "_temporary" in names_along(folder):
        raise InputError(f"{shown} holds the files of a write that has not finished.", "leave them out", _LIVE_FILES)
    if len(names) > 1 and (caches := list(filter(_CACHE.fullmatch, names))):
        problem = f"In {shown}, {show_some(caches, 3, 200)} may hold the same rows again, as Hugging Face caches them."
        raise InputError(problem, "name the other files", "pass the dataset itself as data=", _LIVE_FILES)
