import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosstally._core.grouping import stable_order

FLOATS = st.floats(allow_nan=False, width=32) | st.sampled_from([1.0, 1 + 2**-52, 1 + 2**-51, -1 - 2**-52, 5e-324])
INTEGERS = st.integers(-(2**63), 2**63 - 1) | st.integers(-3, 3)


@pytest.mark.parametrize(("dtype", "values"), [("f4", FLOATS), ("f8", FLOATS), ("i8", INTEGERS)])
@given(data=st.data())
def test_the_order_is_that_of_a_stable_sort(dtype, values, data):
    pool = np.array(data.draw(st.lists(values, min_size=1, max_size=30)), dtype) + 0
    given = np.random.default_rng(0).choice(pool, 3000)
    assert stable_order(given).tolist() == sorted(range(len(given)), key=given.tolist().__getitem__)
