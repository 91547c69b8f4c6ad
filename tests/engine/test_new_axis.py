"""The recipe of docs/internals.md: a key and its argument are all that a new axis of slices takes."""

from typing import NamedTuple

import duckdb
import numpy as np
import pandas as pd
import pytest

import crosstally as ct
from crosstally._api.arguments import Arguments
from crosstally._core.labels import OrderedCategories
from crosstally._inputs.array_libraries import library_of
from crosstally._inputs.codes import Codes
from crosstally._inputs.fields import Field, Role
from tests.optional import torch

#: Text that looks like numbers, in an order of its own.
NAMES = ["3", "20", "1"]


class Sign:
    def __init__(self, column):
        self.column = column


class BySign(NamedTuple):
    field: Field
    description: str = "signs"

    def encode(self, rows):
        numbers = rows.floats(self.field)
        library = library_of(numbers)
        signs = library.integers(numbers >= 0) + library.integers(numbers > 0)
        return Codes(library.where(numbers == numbers, signs, len(NAMES)), OrderedCategories(NAMES))


@pytest.fixture(autouse=True)
def signs_as_an_argument(monkeypatch):
    others = Arguments._key

    def key(self, name, column):
        if isinstance(column, Sign):
            return BySign(self.field(name, column.column, Role.MEASURE))
        return others(self, name, column)

    monkeypatch.setattr(Arguments, "_key", key)


@pytest.mark.parametrize("route", ["numpy", "numba", "torch", "parquet", "csv", "duckdb"])
def test_a_new_key_works_beside_slices_and_weights_by_every_route(route, folder):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(dict(zip("ypg", random.integers(2, size=(3, 200)), strict=True)))
    frame["w"] = random.integers(1, 9, 200) / 4
    frame["x"] = random.choice([-2.5, 0, 7, np.nan], 200)
    frame.to_parquet("a.parquet")
    frame.to_csv("a.csv", index=False)
    tables = {"parquet": "a.parquet", "csv": "a.csv", "duckdb": duckdb.from_df(frame)}
    if route in tables:
        y, p, g, w, x = frame.columns
        options = {"data": tables[route]}
    else:
        y, p, g, w, x = map(torch.tensor if route == "torch" else np.asarray, (frame[name] for name in frame))
        options = {"backend": route}

    found = ct.count_by(y, p, by={"sign": Sign(x), "g": g}, sample_weight=w, **options)

    signs = pd.Categorical.from_codes(np.nan_to_num(np.sign(frame.x) + 1, nan=-1).astype(int), NAMES, ordered=True)
    expected = ct.count_by(frame.y, frame.p, by={"sign": signs, "g": frame.g}, sample_weight=frame.w)
    assert list(found) == [(sign, group) for sign in [*NAMES, None] for group in (0, 1)]
    assert list(found.values()) == list(expected.values())
