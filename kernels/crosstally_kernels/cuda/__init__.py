"""The CUDA kernels, as source text."""

import re
from pathlib import Path

#: The file of each kernel.
FILES = {
    "fill_rows": "fill.cu",
    "fill_pairs": "pairs.cu",
    "fill_scored": "scores.cu",
    "discover_values": "discover.cu",
    "xor_words": "read_limit.cu",
}


def source(kernel: str) -> str:
    """The source for a name such as ``xor_words<Words>``, with its headers pasted in.

    CuPy's disk cache is keyed on the text, and would miss a change to an included file.
    """
    pasted = set()

    def paste(name: str) -> str:
        if name in pasted:
            return ""
        pasted.add(name)
        text = Path(__file__).with_name(name).read_text().replace("#pragma once\n", "")
        return re.sub(r'#include "(.+)"', lambda match: paste(match[1]), text)

    return paste(FILES[kernel.partition("<")[0]])
