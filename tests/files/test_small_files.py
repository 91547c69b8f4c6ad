"""Small files are read together, and must give what each gives alone."""

import os
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crosstally as ct
from crosstally._files.formats import delimited, parquet, small_files
from crosstally._files.request import Field, Request, Role, Source

pytestmark = pytest.mark.usefixtures("folder")
PLAIN = "y,p,w\n1,1,2\n0,1,0.5\n"
#: Each is saved between two plain files.
ODD = [
    *[PLAIN.rstrip(), PLAIN.replace("\n", "\r\n"), PLAIN.replace("\n", "\r"), "\ufeff" + PLAIN, "Title\n" + PLAIN],
    *[PLAIN + PLAIN, PLAIN + "\n\n", PLAIN + ",,\n", "", "y,p,w\n", "p,y,w\n0,1,3\n", PLAIN.replace(",", ";")],
    *["y,p,w\n1,0,1\r0,0,1\n\n", "y,p,w\n1,0\n", "y,p,w\n1,0,1,\n0,0,1,\n", "y,p,w\na,1,0,1\nb,0,0,1\n"],
    *['y,p,w\n1,0,"1\n', 'y,p,w\n1,"0\n",1\n', 'y,p,w\n1,0,"1,5"\n1,0,1.500\n', 'y,p,w\n1,0,"1.500"\n'],
    *['y,p,w\n1,0,"1,500"\n', PLAIN + "1,1,1\n" * 200 + '1,0,"1,5"\n0,0,"2,5"\n'],
    *["y,p,w\n\ufeff1,1,1\n", 'y,p,w\n\ufeff"1",1,1\n'],
    *["y,p,w\n1,,1\n", "y,p,w\n1,0,x\n", "y,p,w\n1,0,-1.5\n", "y,p,w\n1,0,1\0\0\n", 'y,p,w\n1,"0\\"",1\n'],
]


def outcome(**options):
    """The counts or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            found = ct.count("y", "p", data="*.csv", **options).to_dict()
        except ct.InputError as error:
            found = str(error)
    return found, sorted(str(each.message) for each in caught)


@pytest.mark.wide(quick=1)
@pytest.mark.parametrize("weight", [None, "w"])
@settings(max_examples=120)
@given(texts=st.lists(st.sampled_from([PLAIN] * 12 + ODD), min_size=2, max_size=4))
def test_csv_files_give_together_what_they_give_one_by_one(monkeypatch, backend, weight, texts):
    for path in Path().glob("*.csv"):
        path.unlink()
    for number, text in enumerate(texts):
        Path(f"{number}.csv").write_bytes(text.encode())
    together = outcome(sample_weight=weight, backend=backend)
    with monkeypatch.context() as patch:
        patch.setattr(small_files, "_MOST_FILES", 1)
        assert together == outcome(sample_weight=weight, backend=backend)


def test_a_byte_order_mark_within_a_file_is_no_part_of_a_label(backend):
    for name in ("0.csv", "1.csv"):
        Path(name).write_text("y,p\n\ufeff1,1\n0,0\n\ufeff0,0\n", encoding="utf-8")
    assert ct.count("y", "p", data="*.csv", backend=backend).counts.tolist() == [[4, 0], [0, 2]]


def test_one_files_decimal_commas_do_not_settle_anothers():
    Path("0.csv").write_text(PLAIN + "1,1,1\n" * 200 + '1,0,"1,5"\n0,0,"2,5"\n')
    Path("1.csv").write_text('y,p,w\n1,0,"1,500"\n')
    with pytest.raises(ct.InputError, match=r"'1\.csv'.*1,500"):
        ct.count("y", "p", sample_weight="w", data="*.csv")


def test_plain_csv_files_are_parsed_as_one_text(monkeypatch):
    for number in range(3):
        Path(f"{number}.csv").write_text(PLAIN)
    monkeypatch.delattr(delimited, "steps")
    assert ct.count("y", "p", sample_weight="w", data="*.csv").counts.tolist() == [[0, 1.5], [0, 6]]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_folders_stay_with_their_files_and_an_error_names_the_file_and_its_row(backend, kind):
    def save(path, truth):
        Path(path).parent.mkdir(exist_ok=True)
        if kind == "parquet":
            pq.write_table(pa.table({"y": truth, "p": [1] * len(truth)}), f"{path}.parquet")
        else:
            Path(f"{path}.csv").write_text("y,p\n" + "".join(f"{label},1\n" for label in truth))

    for path, truth in {"g=a/0": [0, 1], "g=a/1": [1], "g=b/0": [0, 0, 0], "g=b/1": [0, 1]}.items():
        save(path, truth)
    groups = ct.count_by("y", "p", by="g", data=".", backend=backend)
    assert {key: cm.counts[:, 1].tolist() for key, cm in groups.items()} == {"a": [1, 2], "b": [4, 1]}
    save("g=b/1", [0, 7])
    with pytest.raises(ct.InputError, match=rf"'g=b/1\.{kind}', row 2"):
        ct.count("y", "p", data=".", num_classes=2, backend=backend)


def test_parquet_files_keep_their_own_dictionaries_and_order_of_columns(backend):
    random = np.random.default_rng(0)
    tables = [pa.table({name: random.choice([*"abcde"][at % 4 :], 50) for name in "yp"}) for at in range(9)]
    for number, table in enumerate(tables):
        pq.write_table(table.select(["p", "y"]) if number == 4 else table, f"{number}.parquet", row_group_size=30)
    assert ct.count("y", "p", data="*.parquet", backend=backend) == ct.count("y", "p", data=pa.concat_tables(tables))


@pytest.mark.parametrize("unpacks", [False, True])
def test_a_parquet_file_that_is_replaced_after_its_footer_was_read_is_refused(unpacks):
    request = Request((Field("y", Role.TRUTH),), 1, unpacks=unpacks)
    pq.write_table(pa.table({"y": [0, 1], "p": [2, 3]}), "a.parquet")
    os.utime("a.parquet", (0, 0))
    (part,) = parquet.parts(Source("the file", "a.parquet", {}), request)
    pq.write_table(pa.table({"p": [0, 1], "y": [2, 3]}), "a.parquet")
    with pytest.raises(ct.InputError, match="has changed while"):
        list(part.read(request))
