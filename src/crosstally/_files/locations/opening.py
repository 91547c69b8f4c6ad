"""Open a file, wherever it lies and however it is compressed or encoded, and say what format it is in."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from ..._core.errors import InputError, Words
from ..._core.extras import require
from ..request import Source
from .scratch import scratch_file

FORMATS = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".feather", ".arrow", ".arrows", ".ipc"), "feather"),
    **dict.fromkeys((".xlsx", ".xlsm"), "excel"),
    ".orc": "orc",
    ".npy": "npy",
    ".npz": "npz",
}
_OPENINGS = {b"PAR1": "parquet", b"\x93NUMPY": "npy", b"{": "json", b"[{": "json"}
_OPENINGS |= {b"ARROW1": "feather", b"\xff\xff\xff\xff": "feather"}
_PICKLE = "load it yourself, and save its columns with numpy.savez or as Parquet"
_ARFF = Words("save the lines after @data as a .csv file, pass {header:False} and name the columns 1, 2 and so on")
_AS_ARRAY = "load it with {}, and pass the array or save it with numpy.save"
_AS_MASKS = "name two folders of PNG or TIFF masks as the truth and the predictions, or load it with Pillow"
_IMAGES = (".png", ".tif", ".tiff", ".jpg", ".jpeg", ".bmp", ".gif", ".webp")
_IMAGE_OPENINGS = (b"\x89PNG", b"II*\0", b"MM\0*", b"\xff\xd8\xff")
_PICKLE_OPENINGS = tuple(bytes([0x80, protocol]) for protocol in range(2, 6))
#: The compressions that are read: their endings, and their first bytes.
COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zstd", ".lz4")
_CODECS = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "lz4": rb"\x04\x22\x4d\x18",
}
_PYTHONS_OWN: dict[str, Any] = {"gzip": gzip.open, "bz2": bz2.open, "xz": lzma.open}
#: Those that are not.
PACKED = (".snappy", ".br", ".7z", ".deflate")
_PACKED_OPENINGS = (b"7z\xbc\xaf", b"\xff\x06\0\0sNaPpY")
#: The names and openings of formats that are not read, what they are, and how to convert them.
_REFUSED = [
    ((".pt", ".pth", ".ckpt"), (), "a torch file, which could run code when it is loaded", _PICKLE),
    ((".pkl", ".pickle", ".joblib"), _PICKLE_OPENINGS, "a pickle, which could run code when it is loaded", _PICKLE),
    ((".xls", ".ods"), (b"\xd0\xcf\x11\xe0",), "a workbook in another format than .xlsx", "save it as .xlsx"),
    ((".zip",), (b"PK\x03\x04",), "a zip archive", "unzip it, or if it is a .xlsx or .npz file, name it so"),
    (PACKED, _PACKED_OPENINGS, "compressed, but not by gzip, zstd, bzip2, xz or lz4", "decompress it"),
    ((".arff",), (b"@relation", b"@RELATION"), "an ARFF file", _ARFF),
    ((".avro",), (b"Obj\x01",), "an Avro file", "convert it to Parquet"),
    ((".db", ".sqlite"), (b"SQLite format 3",), "a database", "export the table, or pass a query's result as data"),
    (_IMAGES, _IMAGE_OPENINGS, "an image", _AS_MASKS),
    ((".mat",), (b"MATLAB ",), "a MATLAB file", _AS_ARRAY.format("scipy.io.loadmat")),
    ((".nii", ".nrrd", ".mha", ".dcm"), (), "a medical image", _AS_ARRAY.format("nibabel or SimpleITK")),
    ((".rds", ".rdata", ".rda"), (), "an R data file", "write it with write.csv or arrow::write_parquet"),
    ((".h5", ".hdf5"), (b"\x89HDF",), "an HDF5 file", _PICKLE),
]  # fmt: skip
OTHER_ENCODING = Words("name its encoding in {encoding}, such as utf-16 or cp1252")


def _suffix(path: str) -> str:
    """The ending of a path, or the one before that of its compression."""
    stem, ending = os.path.splitext(path.lower())  # noqa: PTH122
    return os.path.splitext(stem)[1] if ending in COMPRESSED else ending  # noqa: PTH122


def named_format(path: str) -> str | None:
    return FORMATS.get(_suffix(path))


def format_of(source: Source) -> str:
    """By the extension, or without a known one by the first bytes."""
    if named := named_format(source.path):
        return named
    with (
        arrow_file(source, "a table") if source.store else open(source.path, "rb") as stored,  # noqa: PTH123
        _decompressed(source, io.BufferedReader(stored) if source.store else stored) as file,
    ):
        start = file.read(64).removeprefix(codecs.BOM_UTF8).lstrip()
    for suffixes, openings, what, remedy in _REFUSED:
        if _suffix(source.path) in suffixes or start.startswith(openings):
            raise InputError(f"{source} is {what}.", remedy)
    if start.startswith(b"ORC") and min(start) < ord("\t"):
        return "orc"
    return next((name for opening, name in _OPENINGS.items() if start.startswith(opening)), "csv")


@contextmanager
def arrow_file(source: Source, what: str) -> Iterator[Any]:
    """The file for PyArrow, which fetches from a store only the ranges that it reads."""
    with arrow_errors(source, what), open_for_arrow(source) as file:
        yield file


def open_for_arrow(source: Source) -> Any:
    if source.store:
        return source.store.files.open_input_file(source.path)
    return require("pyarrow", "files").OSFile(source.path)


@contextmanager
def arrow_errors(source: Source, what: str) -> Iterator[None]:
    """PyArrow's errors as ours. The file was meant to be `what`."""
    arrow = require("pyarrow", "files")
    with ExitStack() as stack:
        if source.store:
            stack.enter_context(source.store.errors(source.name))
        try:
            yield
        except arrow.ArrowNotImplementedError as error:
            raise InputError(f"{source} has a type that PyArrow cannot read: {error}.", "cast that column") from None
        except (arrow.ArrowException, OSError, UnicodeDecodeError) as error:
            if source.store and isinstance(error, OSError):
                raise
            raise InputError(f"{source} is truncated, corrupt or not {what}: {error}") from None


@contextmanager
def on_this_machine(source: Source, encoding: str = "utf-8") -> Iterator[Source]:
    """The file itself; or a temporary copy, if it is in a store or is text in another encoding than UTF-8."""
    with ExitStack() as stack:
        if source.store:
            with (
                arrow_file(source, "whole") as file,
                (copy := stack.enter_context(scratch_file())).open("wb") as target,
            ):
                shutil.copyfileobj(file, target, 2**24)
                if target.tell() != file.size():
                    raise OSError(f"it ended after {target.tell():,} of {file.size():,} bytes.")
            source = source._replace(path=str(copy), store=None)
        if encoding != "utf-8":
            copy = stack.enter_context(scratch_file())
            with (
                opened(source, "rb", encoding) as file,
                io.TextIOWrapper(file, encoding, newline="") as text,
                copy.open("w", encoding="utf-8", newline="") as recoded,
            ):
                shutil.copyfileobj(text, recoded)
            source = source._replace(path=str(copy))
        yield source


def _codec_of(stored: io.BufferedReader) -> str | None:
    start = stored.peek(16)
    return next((name for name, opening in _CODECS.items() if re.match(opening, start)), None)


def compression(source: Source) -> str | None:
    """The name of the codec of a file on this machine, if it has one."""
    with open(source.path, "rb") as stored:  # noqa: PTH123
        return _codec_of(stored)


class _ThroughArrow(io.BufferedReader):
    """The content of a file whose codec Python lacks."""

    def __init__(self, stored: io.BufferedReader, codec: str) -> None:
        super().__init__(require("pyarrow", "files").CompressedInputStream(stored, codec))
        self._stored = stored

    def fileno(self) -> int:
        return self._stored.fileno()


@contextmanager
def _decompressed(source: Source, stored: io.BufferedReader) -> Iterator[Any]:
    if (codec := _codec_of(stored)) is None:
        if source.path.lower().endswith(".lz4"):
            raise InputError(f"{source} is compressed, but not as the lz4 command does it.", "decompress it")
        yield stored
        return
    try:
        own = _PYTHONS_OWN.get(codec)
        with own(stored) if own else _ThroughArrow(stored, codec) as content:
            yield content
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        # An error of the system, such as a full disk, has a number.
        if getattr(error, "errno", None):
            raise
        raise InputError(f"{source} is truncated or corrupt: {error}") from None


@contextmanager
def opened(source: Source, mode: str = "rt", encoding: str = "UTF-8") -> Iterator[IO[Any]]:
    """The content of a file on this machine, decompressed. `encoding` is for the message if it cannot be decoded."""
    try:
        with open(source.path, "rb") as stored, _decompressed(source, stored) as content:  # noqa: PTH123
            yield io.TextIOWrapper(content, "utf-8-sig") if mode == "rt" else content
    except UnicodeError as error:
        raise InputError(
            f"{source} is not {encoding} text ({getattr(error, 'reason', error)}).", OTHER_ENCODING
        ) from None


def is_empty(source: Source) -> bool:
    """Whether a text file holds nothing but white space."""
    with opened(source) as file:
        start = file.read(1024)
        if start[:20].count("\0") > 1 and start.strip("\0") and "\0\0" not in start[:20]:
            raise InputError(f"{source} is not UTF-8 text: it has zero bytes between its letters.", OTHER_ENCODING)
        return not (start.strip() or any(text.strip() for text in iter(lambda: file.read(1024), "")))


def share_read(file: IO[bytes]) -> float:
    """How far the reading has come, in the bytes on disk."""
    return os.lseek(file.fileno(), 0, os.SEEK_CUR) / max(os.fstat(file.fileno()).st_size, 1)
