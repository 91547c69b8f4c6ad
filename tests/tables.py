"""One pandas DataFrame as every kind of table that `data=` takes."""

import duckdb
import pyarrow as pa
from pyarrow import feather, parquet

from tests.optional import pl

FILES = ["parquet", "feather", "csv", "jsonl", "shards"]
ROUTES = ["pandas", "polars", "arrow", "stream", "duckdb", *FILES]


def as_table(frame, route, name="table"):
    """Files are written to the working folder. Text has its times as ISO 8601, with their offsets."""
    table = pa.Table.from_pandas(frame, preserve_index=False)
    if route in ("pandas", "polars", "arrow", "stream"):
        return {"pandas": frame, "polars": pl.from_arrow(table), "arrow": table, "stream": table.to_reader(70)}[route]
    if route == "duckdb":
        connection = duckdb.connect()
        for zone in {getattr(field.type, "tz", None) for field in table.schema} - {None}:
            connection.execute(f"SET TimeZone = '{zone}'")
        return connection.from_arrow(table)
    if route == "shards":
        paths = [f"{name}-{start}.parquet" for start in range(0, len(frame), 90)]
        for number, path in enumerate(paths):
            parquet.write_table(table.slice(90 * number, 90), path)
        return paths
    path = f"{name}.{route}"
    if route == "parquet":
        parquet.write_table(table, path, row_group_size=40)
    elif route == "feather":
        feather.write_feather(table, path)
    else:
        times = [field.name for field in table.schema if pa.types.is_temporal(field.type)]
        text = frame.assign(**{each: frame[each].map(lambda time: time.isoformat(), "ignore") for each in times})
        if route == "csv":
            text.to_csv(path, index=False)
        else:
            text.to_json(path, orient="records", lines=True, double_precision=15)
    return path
