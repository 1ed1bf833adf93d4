"""A Griffe extension that makes a list of a docstring's lines of the form `name: meaning`."""

import re
from typing import Any

import griffe


class ListArguments(griffe.Extension):
    def on_function(self, *, func: griffe.Function, **_: Any) -> None:
        if func.docstring:
            func.docstring.value = re.sub(
                r"\n([a-z_]+(?:, [a-z_]+)*): ", r"\n\n- `\1`: ", func.docstring.value
            )
