"""The real jobs, each as a command, as a call, and as the one grouping that a rival needs for it."""

from typing import NamedTuple

#: A rival finds an AUC from the rows in each of this many bins of the score.
BINS = 2**14
_LABELS = "--truth fraud --pred new_pred"
_COUNT = "ct.count('fraud', 'new_pred', data=path)"
_BY_LABELS = "SELECT fraud, new_pred, count(*) FROM {table} GROUP BY ALL"
_POLARS_BY_LABELS = "table.group_by('fraud', 'new_pred').len()"
_JOINED = "SELECT fraud, new_pred, count(*) FROM {table} JOIN {other} USING (id) GROUP BY ALL"


class Job(NamedTuple):
    name: str
    #: Properties of `payments.Files`: the table, and any that has the truth.
    files: tuple
    #: The words of the command, but for its files.
    command: str
    call: str
    sql: str
    polars: str
    #: The least speed against the fastest rival: as a whole command, with an empty cache, and in a warm process.
    floors: tuple


def _bin(score):
    return f"CAST(floor({score} * {BINS}) AS INTEGER)"


def _polars_bin(score):
    return f"(pl.col('{score}') * {BINS}).cast(pl.Int32)"


def _labels(name, files, *floors):
    return Job(name, (files,), f"score {_LABELS}", _COUNT, _BY_LABELS, _POLARS_BY_LABELS, floors)


def _join(name, truth, floor):
    call = "ct.count('fraud', 'new_pred', data=ct.scan(path, truth_from=other_path, on='id'))"
    polars = "table.join(other, on='id').group_by('fraud', 'new_pred').len()"
    return Job(name, ("predictions", truth), f"score {_LABELS} --on id", call, _JOINED, polars, (floor, None, None))


JOBS = [
    _labels("Labels", "table", 1.3, 1, 3),
    Job(
        "A threshold, by country, with a filter",
        ("table",),
        "score --truth fraud --score new --threshold 0.5 --by country --where split=test",
        "ct.count_by('fraud', scores='new', threshold=0.5, by='country', where={'split': 'test'}, data=path)",
        "SELECT country, fraud, new >= 0.5, count(*) FROM {table} WHERE split = 'test' GROUP BY ALL",
        "table.filter(split='test').group_by('country', 'fraud', pl.col('new') >= 0.5).len()",
        (1.5, 1, 2.5),
    ),
    Job(
        "Weighted by amount",
        ("table",),
        f"score {_LABELS} --weight amount",
        "ct.count('fraud', 'new_pred', sample_weight='amount', data=path)",
        "SELECT fraud, new_pred, sum(amount) FROM {table} GROUP BY ALL",
        "table.group_by('fraud', 'new_pred').agg(pl.col('amount').sum())",
        (1.3, None, 2),
    ),
    Job(
        "In clusters of users",
        ("table",),
        f"score {_LABELS} --cluster user",
        "ct.count('fraud', 'new_pred', cluster='user', data=path)",
        'SELECT "user" % 256, fraud, new_pred, count(*) FROM {table} GROUP BY ALL',
        "table.group_by(pl.col('user') % 256, 'fraud', 'new_pred').len()",
        (1.2, None, 1.5),
    ),
    Job(
        "AUC",
        ("table",),
        "sweep --truth fraud --score new",
        "ct.sweep('fraud', 'new', data=path)",
        f"SELECT {_bin('new')}, fraud, count(*) FROM {{table}} GROUP BY ALL",
        f"table.group_by({_polars_bin('new')}, 'fraud').len()",
        (1.4, 1, 2.5),
    ),
    Job(
        "AUC by country",
        ("table",),
        "sweep --truth fraud --score new --by country",
        "ct.sweep('fraud', 'new', by='country', data=path)",
        f"SELECT country, {_bin('new')}, fraud, count(*) FROM {{table}} GROUP BY ALL",
        f"table.group_by('country', {_polars_bin('new')}, 'fraud').len()",
        (2, None, 3),
    ),
    Job(
        "`compare` of two AUCs",
        ("table",),
        "compare --truth fraud --score old --score new",
        "ct.compare('fraud', 'old', 'new', metric='roc_auc', data=path)",
        " UNION ALL ".join(
            f"SELECT '{score}', {_bin(score)}, fraud, count(*) FROM {{table}} GROUP BY ALL" for score in ("old", "new")
        ),
        "pl.concat([{}])".format(
            ", ".join(f"table.group_by({_polars_bin(score)}.alias('bin'), 'fraud').len()" for score in ("old", "new"))
        ),
        (1.2, 1, None),
    ),
    Job(
        "A list column of 20 probabilities",
        ("lists",),
        "score --truth label --scores p",
        "ct.count('label', scores='p', data=path)",
        "SELECT label, list_position(p, list_max(p)), count(*) FROM {table} GROUP BY ALL",
        "table.group_by('label', pl.col('p').list.arg_max()).len()",
        (1.2, None, None),
    ),
    _labels("2,000 Parquet files of 5,000 rows", "small_parquet", 0.5, None, None),
    _labels("500 CSV files of 5,000 rows", "small_csv", 0.5, None, None),
    Job(
        "One CSV of 10^7 rows, with a threshold",
        ("one_csv",),
        "score --truth fraud --score new --threshold 0.5",
        "ct.count('fraud', scores='new', threshold=0.5, data=path)",
        "SELECT fraud, new >= 0.5, count(*) FROM {table} GROUP BY ALL",
        "table.group_by('fraud', pl.col('new') >= 0.5).len()",
        (0.6, None, None),
    ),
    _join("A join of 10^7 rows, in the same order", "truth", 1.2),
    _join("The same join, shuffled", "shuffled_truth", 0.9),
]
