"""The reader for ORC."""

from collections.abc import Iterator
from functools import partial

from ..._core.extras import require
from ..._inputs.fields import Origin
from ..locations.opening import arrow_file
from ..request import Part, Request, Source, Step
from .arrow_tables import Selection, in_portions


def parts(source: Source, request: Request) -> list[Part]:
    with arrow_file(source, "ORC") as file:
        orc = require("pyarrow.orc", "files").ORCFile(file)
        selection = Selection.of(orc.schema, request, source)
        rows = orc.nrows
    return [Part(source.name, source.size, partial(_steps, source), True, rows, selection.text, selection.codings)]


def _steps(source: Source, request: Request) -> Iterator[Step]:
    with arrow_file(source, "ORC") as file:
        orc = require("pyarrow.orc", "files").ORCFile(file)
        done = 0
        selection = Selection.of(orc.schema, request, source)
        # ORC takes a point in a name for a step into a struct.
        wanted = None
        if not any("." in name for name in selection.columns):
            wanted = selection.columns
        for table in in_portions(orc.read_stripe(stripe, wanted) for stripe in range(orc.nstripes)):
            yield selection.rows(table, table.num_rows, request, Origin("column", source.name, (done,)))
            done += table.num_rows
            yield done / orc.nrows
