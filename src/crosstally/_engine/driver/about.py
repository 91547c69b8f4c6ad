"""What is remembered of a batch on a device, which is gone by the time that its counts or its errors are read."""

from collections.abc import Mapping
from typing import NamedTuple

from ..._backends.protocol import Outside
from ..._core.axis import Axis
from ..._core.errors import InputError, Place
from ..._core.labels import as_label
from ..._core.types import Dictionary, Label
from ..._inputs.block import Block
from ..._inputs.query import Query
from ..question.columns import columns_of, names_of
from ..question.facts import Facts
from ..question.projections import TRUTH, Question
from ..rules.messages import label_error


class About(NamedTuple):
    """The last block that a buffer was planned for, as far as its facts and errors need it."""

    facts: Facts
    question: Question
    #: For each variable: what messages call its column, and any dictionary.
    names: Mapping[str, str]
    dictionaries: Mapping[str, Dictionary | None]
    device: str | None
    is_flat: bool
    classes: Axis
    query: Query

    @classmethod
    def of(cls, question: Question, block: Block, facts: Facts, classes: Axis, query: Query) -> "About":
        dictionaries = {name: codes.dictionary for name, codes in columns_of(block).items()}
        is_flat = len(block.truth.values.shape) > 1
        # How many samples there are is told when the result is made.
        facts = facts._replace(numbered=0)
        return cls(facts, question, names_of(block), dictionaries, block.device, is_flat, classes, query)

    def error(self, outside: Outside) -> InputError:
        name, variable = list(self.question.variables.items())[outside.binning]
        place = Place(self.names.get(name, name), (outside.row,), "flat" if self.is_flat else "array")
        if variable.refusal is not None:
            error = variable.refusal(place, outside.value.item())
        else:
            error = label_error(place, self._label(name, outside), name == TRUTH, self.classes, self.query)
        error.note = f"(Bad rows on {self.device}: {outside.rows:,}.)"
        return error

    def _label(self, name: str, outside: Outside) -> Label | None:
        dictionary = self.dictionaries.get(name)
        if dictionary is None:
            return as_label(outside.value, self.names.get(name, name))
        code = int(outside.value)
        if 0 <= code < len(dictionary):
            return dictionary[code]
        return None
