"""Small Parquet files of every kind, and their columns as PyArrow reads them and as the kernels do.

``python -m tests.files.formats.parquet_samples FIRST_SEED SEEDS`` damages such files, and compares the two readers.
"""

import sys
from pathlib import Path
from unittest import mock

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import crosstally as ct
from crosstally._files.formats import parquet, parquet_reader
from crosstally._files.request import Field, Request, Role, Rows, Source
from crosstally._inputs.encoder import Encoder
from crosstally._inputs.libraries import as_column
from tests.optional import pl

POOLS = {
    "bool": [False, True],
    "int8": [-128, 0, 1, 127],
    "uint8": [0, 254, 255],
    "int32": range(5),
    "uint32": [0, 2**32 - 1],
    "int64": range(300),
    "uint64": [1, 2**64 - 1],
    "float32": [0, 1, 0.5, -0.0],
    "float64": [2, 3, float("nan")],
    "string": ["", "cat", "é" * 40, *(f"class {number}" for number in range(30))],
}


def column(random, kind, rows):
    pool = POOLS[kind][: random.choice([1, 2, 17, 300])]
    odds = random.dirichlet(np.full(len(pool), random.choice([0.02, 5])))
    values = [pool[at] for at in random.choice(len(pool), rows, p=odds).repeat(random.choice([1, 1, 40]))[:rows]]
    return pa.array(values, kind, mask=random.random(rows) < random.choice([0, 0, 0.01, 0.6]))


def lists(random, rows):
    """Mostly of one length, and mostly without nulls."""
    lengths = np.full(rows, random.choice([1, 3, 20]))
    lengths[random.integers(rows, size=random.choice([0, 0, 0, 0, 2]))] = random.choice([0, 2])
    size = lengths.sum()
    items = random.random(size).round(random.choice([1, 9])).astype(random.choice(["f4", "f8"]))
    items = pa.array(items, mask=random.random(size) < random.choice([0, 0, 0, 0, 0.01]))
    return pa.ListArray.from_arrays(np.append(0, lengths.cumsum()), items)


def write(seed, path, writer):
    """The columns y and p have labels, s has scores, and all has lists of them."""
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    rows, codec = pick(1, 9, 700, 5000), pick("uncompressed", "snappy", "snappy", "zstd", "gzip")
    scores = random.random(rows).round(pick(1, 9)).astype(pick("f4", "f8"))
    scores = pa.array(scores, mask=random.random(rows) < pick(0, 0, 0.1))
    table = pa.table({name: column(random, pick(*POOLS), rows) for name in "yp"} | {"s": scores})
    table = table.append_column("all", lists(random, rows))
    if writer == "polars":
        pl.from_arrow(table).write_parquet(path, compression=codec, row_group_size=2000, data_page_size=pick(None, 200))
    elif writer == "duckdb":
        duckdb.from_arrow(table).write_parquet(str(path), compression=codec, row_group_size=2048)
    else:
        fields = [field.with_nullable(bool(table[field.name].null_count or pick(0, 1))) for field in table.schema]
        options = {"data_page_version": pick("1.0", "2.0"), "write_page_checksum": pick(False, False, True)}
        options |= {"row_group_size": pick(None, 333), "max_rows_per_page": pick(None, 100), "store_schema": False}
        options |= {"compression": codec.replace("uncompressed", "none"), "write_statistics": pick(False, True)}
        options |= {"use_dictionary": pick(True, True, True, False), "dictionary_pagesize_limit": pick(None, None, 50)}
        pq.write_table(table.cast(pa.schema(fields)), path, **options)


def spelled(data, rows):
    if getattr(data, "ndim", 1) > 1 or "list" in str(getattr(data, "type", "")):
        return list(map(repr, data.tolist()))
    codes = Encoder().labels(as_column(data, "").read((slice(0, rows),)), "")
    return list(map(repr, codes.labels_of(codes.values.tolist())))


def read(path, unpacks):
    """Each column's values as text, and whether PyArrow read any. None if the file is refused."""
    fields = (Field("y", Role.TRUTH), Field("p", Role.PRED), Field("s", Role.SCORE), Field("all", Role.CLASS_SCORES))
    request, columns = Request(fields, 1, unpacks=unpacks), [[], [], [], []]
    reader = parquet_reader.Reader
    with mock.patch.object(reader, "_batches", autospec=True, side_effect=reader._batches) as arrow:
        try:
            for part in parquet.parts(Source("the file", str(path), {}, 1), request):
                for step in (step for step in part.read(request) if isinstance(step, Rows)):
                    for found, data in zip(columns, step.columns, strict=True):
                        found += spelled(data, step.size)
        except ct.InputError:
            return None, True
    return columns, arrow.called


def damage(seed, path):
    """Change a few bytes of the pages, and sometimes of the footer."""
    random, data = np.random.default_rng(seed), bytearray(path.read_bytes())
    footer = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    group = pq.read_metadata(path).row_group(0)
    starts = [4, *(group.column(at).data_page_offset for at in range(4))]
    for _ in range(random.choice([1, 1, 1, 2, 8])):
        places = [
            random.choice(starts) + random.integers(70),
            random.integers(footer),
            random.integers(footer, len(data)),
        ]
        at = min(random.choice(places, p=[0.5, 0.25, 0.25]), len(data) - 1)
        changes = [data[at] ^ 1 << random.integers(8), data[at] + 2, data[at] - 2, 0, 255, random.integers(256)]
        data[at] = random.choice(changes) % 256
    path.write_bytes(data)


def fuzz(first, seeds):
    """Returns how many damaged files were refused, and how many the kernels read by themselves."""
    path, refused, unpacked = Path("damaged.parquet"), 0, 0
    for seed in range(first, first + seeds):
        parquet_reader.LONG_BYTES = (2000, 10**7, 10**7)[seed % 3]
        write(seed, path, ("pyarrow", "pyarrow", "pyarrow", "polars", "duckdb")[seed % 5])
        whole, (undamaged, _) = path.read_bytes(), read(path, False)
        for attempt in range(20):
            path.write_bytes(whole)
            damage([seed, attempt], path)
            (ours, by_arrow), (expected, _) = read(path, True), read(path, False)
            if ours == undamaged:
                # PyArrow also refuses damaged statistics, which no count reads.
                expected = undamaged
            elif ours is None and expected == undamaged:
                # PyArrow notices some damage only in one way of reading.
                expected = None
            elif ours and ours != expected:
                # Asked for codes, PyArrow misreads a dictionary that has an entry twice. Asked for values, it does not.
                table = pq.read_table(path, page_checksum_verification=True)
                expected = [spelled(table[name].combine_chunks(), len(table)) for name in [*"yps", "all"]]
            assert ours == expected, (seed, attempt)
            refused, unpacked = refused + (ours is None), unpacked + (not by_arrow)
    return refused, unpacked


if __name__ == "__main__":
    print(*fuzz(*map(int, sys.argv[1:])))
