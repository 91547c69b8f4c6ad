"""Two folders of PNG or TIFF masks, whose files are paired by name. Each image is a sample."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ..._core.errors import InputError, Words, show
from ..._core.extras import require
from ..._core.labels import show_some
from ..._core.types import Array
from ..._inputs.dimensions import Cut
from ..._inputs.fields import Origin
from ..._inputs.query import Query
from ..fields import check_distinct
from ..locations.folders import LocalFolders
from ..request import Constant, Field, Part, Request, Role, Rows, Source, Step
from .mask_values import GreyValues

#: The columns that an image has beside its pixels: its name, and the folder that it lies in below the one named.
COLUMNS = ("image", "folder")
_ENDINGS = (".png", ".tif", ".tiff")
#: These may be masks too, and must not be left out unseen.
_OTHER_ENDINGS = (".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".pgm", ".npy", ".npz", ".mat", ".nii", ".gz", ".dcm")
_SIDES = (Role.TRUTH, Role.PRED, Role.SCORE, Role.CLASS_SCORES)
_IMAGES_IN_A_PART = 8


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "__"))


def files_in(folder: str) -> dict[str, Source]:
    """Each mask by its path within the folder, without the ending."""
    found: dict[str, Source] = {}
    if not Path(folder).exists():
        raise InputError(f"There is no folder {folder!r}, and the only columns of masks are {show_some(COLUMNS)}.")
    for path in sorted(map(Path, LocalFolders().below(folder, _is_hidden))):
        within = path.relative_to(folder)
        ending = path.suffix.lower()
        if _is_hidden(path.name):
            continue
        if ending in _OTHER_ENDINGS:
            raise InputError(f"{str(path)!r} is no PNG or TIFF file, and would be left out.", "convert it, or move it")
        if ending not in _ENDINGS:
            continue
        name = within.with_suffix("").as_posix()
        if name in found:
            raise InputError(f"{found[name]} and {str(path)!r} have the same name.", "remove one")
        found[name] = Source(repr(str(path)), str(path), {}, path.stat().st_size)
    if not found:
        raise InputError(
            f"{folder!r} is a folder, where one file of labels is needed, and holds no PNG or TIFF masks.",
            "if it holds a table, pass it first and name its columns",
        )
    return found


def parts(request: Request, query: Query, greys: GreyValues) -> list[Part]:
    """Unless the classes are declared, `greys` sees every mask."""
    sides = [field for field in request.fields if field.role in _SIDES]
    for field in request.fields:
        if field not in sides and (field.name not in COLUMNS or not (field.is_key or field.role is Role.SHOWN)):
            problem = f"Masks have no column {show(field.name)}. Their slices and clusters are by {show_some(COLUMNS)}."
            raise InputError(problem)
    if query.dimensions.axis is not None:
        raise InputError(Words("Masks may differ in size, so their only axis is that of the images, {axis:0}."))
    check_distinct(request, [Path(name).resolve() for name in request.columns], "folder")

    files = {field.name: files_in(field.name) for field in sides}
    names = list(files[request.truth.name])
    for field in sides[1:]:
        _check_partners(files, request.truth.name, field.name)
        _check_partners(files, field.name, request.truth.name)
    source = " and ".join(map(repr, files))
    found = []
    for first in range(0, len(names), _IMAGES_IN_A_PART):
        in_part = names[first : first + _IMAGES_IN_A_PART]
        images = {name: {side: own[name] for side, own in files.items()} for name in in_part}
        size = sum(file.size for pair in images.values() for file in pair.values())
        found.append(
            Part(
                source,
                size,
                partial(_steps, images, Origin("column", source, (first,)), query, greys),
                True,
                text=False,
            )
        )
    return found


def _check_partners(files: dict[str, dict[str, Source]], ours: str, theirs: str) -> None:
    alone = [file for name, file in files[ours].items() if name not in files[theirs]]
    if alone:
        others = f", and neither have {len(alone) - 1:,} more" * (len(alone) > 1)
        problem = f"{alone[0]} has no partner of the same name in {theirs!r}{others}."
        raise InputError(problem, "add the missing masks", "give the two of a pair one name", value=alone[0].path)


def _steps(
    images: dict[str, dict[str, Source]], origin: Origin, query: Query, greys: GreyValues, request: Request
) -> Iterator[Step]:
    for done, (name, files) in enumerate(images.items()):
        pixels = {
            field: _pixels(files[field.name], field, query, greys) for field in request.fields if field.role in _SIDES
        }
        _check_sizes(files, pixels)
        constants = dict(zip(COLUMNS, (name, str(PurePosixPath(name).parent)), strict=True))
        columns: list[Any] = [
            pixels[field].reshape(1, -1) if field in pixels else Constant(constants[field.name])
            for field in request.fields
        ]
        yield Rows(columns, 1, origin.after(done)._replace(identify=partial(_name, name)))
        yield (done + 1) / len(images)


def _name(name: str, row: int) -> str:
    return name


def _check_sizes(files: dict[str, Source], pixels: dict[Field, Array]) -> None:
    if len({each.shape for each in pixels.values()}) > 1:
        sizes = (f"{files[field.name]} is {' x '.join(map(str, each.shape[::-1]))}" for field, each in pixels.items())
        problem = f"The masks of a pair differ in size: {' and '.join(sizes)}."
        raise InputError(problem, "resize the prediction, by the nearest pixel")


def _pixels(file: Source, field: Field, query: Query, greys: GreyValues) -> Array:
    """A palette is read as its indices, and the pages of a TIFF file as a volume."""
    pillow = require("PIL.Image", "masks")
    pages = require("PIL.ImageSequence", "masks").Iterator
    try:
        with pillow.open(file.path, formats=("PNG", "TIFF")) as image:
            has_palette = image.mode.startswith("P")
            pixels = np.stack([_one_channel(np.asarray(page), page.mode, file) for page in pages(image)])
    except InputError:
        raise
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, pillow.DecompressionBombError) as error:
        raise InputError(f"{file} cannot be read as a PNG or TIFF mask: {error}") from None
    if len(pixels) == 1:
        pixels = pixels[0]
    if pixels.dtype.kind == "b":
        pixels = pixels.view(np.uint8).clip(max=1)
    if field.role in (Role.SCORE, Role.CLASS_SCORES):
        _check_scale(pixels, file, query)
    elif pixels.dtype in (np.uint8, np.uint16) and not has_palette and query.declared is None:
        greys.see(pixels, file, field.name)
    return pixels


def _one_channel(pixels: Array, mode: str, file: Source) -> Array:
    """Grey is often saved as three equal colours, or beside an alpha that hides nothing."""
    if pixels.ndim == 2:
        return pixels
    channels = list(np.moveaxis(pixels, -1, 0))
    is_opaque = not mode.endswith("A") or channels.pop().min() == np.iinfo(pixels.dtype).max
    if not is_opaque or not all(np.array_equal(channels[0], other) for other in channels[1:]):
        problem = f"{file} has colours or transparency, and does not say which class each stands for."
        raise InputError(problem, "save each pixel's class as its grey value, or as an index into a palette")
    return np.asarray(channels[0])


def _check_scale(scores: Array, file: Source, query: Query) -> None:
    thresholds: Sequence[float] = [each.threshold for each in query.dimensions.models if isinstance(each, Cut)]
    if scores.dtype.kind != "f" and any(0 < each < 1 for each in thresholds) and np.any((scores > 1) & (scores < 255)):
        problem = Words(
            "{} holds whole numbers up to {:,}, but {threshold!s} is below 1.", file.name, int(scores.max())
        )
        raise InputError(problem, "give it on their scale, such as 128 for a half of 255")
