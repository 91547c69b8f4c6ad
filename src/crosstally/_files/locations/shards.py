"""Which files of a folder or a glob are shards of the table. Each is counted once, or the table is refused."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePath

from ..._core.errors import InputError
from ..request import Source
from .folders import Folders, names_along
from .opening import COMPRESSED, PACKED, named_format

#: In a folder, the second formats are read only if there is no file of the first.
_FOLDER_FORMATS = (("parquet", "orc", "csv", "json"), ("feather", "excel", "npz"))
#: What programs keep beside their data, other than hidden files.
_BOOKKEEPING = re.compile(
    r"[.].*|~[$].*|__pycache__|__MACOSX|_(SUCCESS|temporary|logs|(common_|spark_)?metadata|delta_log|change_data|"
    r"symlink_format_manifest|(started|committed)_.*)"
)
#: The summary that lm-evaluation-harness writes beside its samples.
_SUMMARY = re.compile(r"results_\d{4}-\d\d-\d\dT[\d.-]+[.]json")
#: Files that hold no table, whatever they are named.
_NO_TABLE = re.compile(
    r"(readme|licen[sc]e|changelog|notice)\b.*|.*[.](md|rst|png|jpe?g|gif|svg|pdf|html?|log|py|sh|ipynb|ya?ml|toml|"
    r"crc|md5|sha\d*)",
    re.IGNORECASE,
)
#: Other endings that a table may have. Its columns tell.
_MAY_BE_TEXT = ("", ".txt", ".dat", ".data", ".tab", ".psv", ".out", *COMPRESSED)
#: After the ending of a table, these mark one that cannot be read as it is.
_UNREAD = (*PACKED, ".zip", ".tmp", ".part", ".partial", ".crdownload")
NAME_THE_FILES = "to leave it out, name the other files with a glob"


def is_bookkeeping(name: str) -> bool:
    return _BOOKKEEPING.fullmatch(name) is not None


def _is_set_apart(name: str) -> bool:
    """Spark and Hive pass over such a name. ``_key=1`` is a partition."""
    return name.startswith("_") and "=" not in name


def in_natural_order(paths: Iterable[str]) -> list[str]:
    """With part.2 before part.10, which is the order of their rows."""

    def key(path: str) -> tuple[list[tuple[str, int]], str]:
        return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d{0,300})", path)], path

    return sorted(paths, key=key)


def shards_among(
    pattern: str, matched: Iterable[str], below: Mapping[str, Sequence[str]], folders: Folders
) -> tuple[list[str], list[str]]:
    """The shards, and the other files that may be some.

    The `pattern` has `matched` some files, and some folders, which have other files `below` them.
    """
    spelled = {*names_along(pattern), "", ".", ".."}

    def passed(path: str) -> list[str]:
        """The names along a path that the caller has not spelled out, and that may mark it as no shard."""
        return [name for name in names_along(path) if name[:1] in "._~" and name not in spelled]

    shards: list[str] = []
    strays: list[str] = []
    for path in matched:
        folder, name = os.path.split(path)
        is_marker = _is_set_apart(name) and not named_format(name)
        if not is_marker and not any(map(is_bookkeeping, passed(path))):
            (strays if any(map(_is_set_apart, passed(folder))) else shards).append(path)
    for folder, paths in below.items():
        marks = {path: passed(path) for path in paths}
        files = [path for path in paths if not any(map(is_bookkeeping, marks[path]))]
        files = _without_descriptions(files, folders)
        own = _data_files([path for path in files if not any(map(_is_set_apart, marks[path]))])
        if not own and not any(is_bookkeeping(name) or _is_set_apart(name) for name in passed(folder)):
            problem = f"The folder {folders.shown(folder)!r} has no table, such as a .parquet, .csv or .jsonl file."
            raise InputError(problem, "name its files instead")
        shards += own
        strays += set(files).difference(own)
    shards = in_natural_order(set(shards))
    stems = distinct_stems(shards, folders)
    return shards, _possible_shards(sorted(set(strays).difference(shards)), stems, folders)


def _data_files(paths: Sequence[str]) -> list[str]:
    for formats in _FOLDER_FORMATS:
        if found := [path for path in paths if named_format(path) in formats]:
            return found
    # Athena and Hive write files with no ending, or with only that of their compression.
    unnamed = [path for path in paths if os.path.splitext(path)[1].lower() in ("", *COMPRESSED)]
    return [path for path in unnamed if not _NO_TABLE.fullmatch(os.path.basename(path))]


def _without_descriptions(paths: Sequence[str], folders: Folders) -> list[str]:
    """Leave out the JSON files in which a program describes its data, and any data that they do not list."""
    left_out = {path for path in paths if _SUMMARY.fullmatch(os.path.basename(path))}
    logs = set[str]()
    for folder, name in map(os.path.split, paths):
        if name == "dataset_dict.json":
            problem = f"The folder {folders.shown(folder)!r} holds the splits of a Hugging Face dataset."
            raise InputError(problem, "name the folder of one split")
        if ".metadata.json" in name and os.path.basename(folder) == "metadata" and folder not in logs:
            # An Iceberg table is then refused for its data, with the call that reads it.
            logs.add(folder)
            left_out.update(path for path in paths if os.path.dirname(path) == folder)
        if name == "state.json" and (listed := _saved_shards(folder, folders)):
            if lacking := sorted(listed.difference(folders.files_in(folder))):
                raise InputError(f"The dataset in {folders.shown(folder)!r} lacks its shard {lacking[0]!r}.")
            own = (path for path in paths if os.path.dirname(path) == folder)
            left_out.update(path for path in own if os.path.basename(path) not in listed)
    return [path for path in paths if path not in left_out]


def _saved_shards(folder: str, folders: Folders) -> set[str]:
    """The files of a dataset, if Hugging Face's ``save_to_disk`` has written this folder."""
    with suppress(ValueError, LookupError, TypeError):
        return {each["filename"] for each in json.loads(folders.read(folder, "state.json"))["_data_files"]}
    return set()


def _stem(path: str) -> str:
    """A path without the endings of its format and of its compression."""
    stem, ending = os.path.splitext(path)
    if ending.lower() in (*_UNREAD, *COMPRESSED):
        return _stem(stem)
    if not ending[1:2].isalpha():
        return path
    return re.sub(r"(?i)[.](snappy|zstd|gz|gzip|lz4)$", "", stem)


def distinct_stems(shards: Sequence[str], folders: Folders) -> set[str]:
    paths: dict[str, str] = {}
    for path in filter(named_format, shards):
        if (first := paths.setdefault(_stem(path), path)) != path:
            raise InputError(
                f"{folders.shown(first)!r} and {folders.shown(path)!r} seem to hold the same rows, in two formats.",
                "name the files of one format with a narrower pattern, such as *.parquet",
                "if their rows differ, count each and add the results",
            )
    return set(paths)


def _possible_shards(strays: Sequence[str], stems: set[str], folders: Folders) -> list[str]:
    """Raises for a file whose name shows it to be a shard. One with a shard's own name is that shard's by-product."""
    series = {re.sub(r"\d+", "0", stem) for stem in stems if strays}
    possible = []
    for path in strays:
        pure = PurePath(path)
        ending = PurePath(path).suffix.lower()
        if _NO_TABLE.fullmatch(pure.name) or _stem(path) in stems:
            continue
        is_table = ending in (".orc", ".avro") or (ending in _UNREAD and named_format(pure.stem))
        if is_table or re.sub(r"\d+", "0", _stem(path)) in series:
            raise left_out(repr(folders.shown(path)))
        if ending in _MAY_BE_TEXT or named_format(path):
            possible.append(path)
    return possible


def left_out(name: str) -> InputError:
    return InputError(
        f"{name} seems to be a shard too, but its format or its name would leave it out.",
        "convert, rename or name it",
        NAME_THE_FILES,
    )


def check_none_is_empty(shards: Iterable[tuple[Source, Folders]]) -> None:
    """Spark writes a file of no bytes for an empty partition, and says with ``_SUCCESS`` that it has finished."""
    for source, folders in shards:
        if source.size == 0 and "_SUCCESS" not in folders.files_in(os.path.dirname(source.path)):
            problem = f"{source} has zero bytes, as a shard has whose writer or download failed."
            raise InputError(problem, "write it again", "if it should have no rows, delete it")
