"""What the papers' tables share: the rows of several folders, and the caption that says how they differ.

Each is a table of text for `to_latex` and `to_markdown`. Its `attrs["caption"]` says how it was made.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from analysis.joining import differences_between, fixed_settings, folder_names
from analysis.points import Where, describe
from analysis.quantities import in_sentence, quantity, value_text
from analysis.results import Results, ResultsError
from analysis.sources import SAME_CURVE_DESPITE, Source, gathered, runs_of
from analysis.tables import half_widths

CHANNEL = "channel"


def table_rows(source: Source, wanted: Sequence[str]) -> tuple[pd.DataFrame, list[str], list[str]]:
    """As `gathered`, and a sentence for each folder whose settings differ from the first's.

    If the folders have different channels, the key `channel` names each row's.
    """
    if isinstance(source, pd.DataFrame):
        return *gathered(source, wanted), []
    runs = runs_of(source)
    keys = [*wanted, *(key for run in runs for key in run.swept)]
    differences = list(differences_between(runs, ignored=[*keys, *SAME_CURVE_DESPITE]))
    return *gathered(_with_channel_key(runs), wanted), differences


def captioned(lines: list[dict[str, str]], caption: str, held: Where, notes: Sequence[str]) -> pd.DataFrame:
    """The lines as a table without empty columns. The caption goes on with the `held` point and `notes`."""
    text = pd.DataFrame(lines).fillna("")
    text = text.loc[:, (text != "").any()]
    point = describe({key: value for key, value in held.items() if key != "precoder"})
    text.attrs["caption"] = " ".join(filter(None, [caption, point and f"{point}.", *notes]))
    return text


def precision(rows: pd.DataFrame, columns: Sequence[str]) -> str:
    """A sentence on the widest interval of these columns; empty if they have none."""
    widest = pd.concat([half_widths(rows, column) for column in columns]).max()
    described = quantity(columns[0], rows).resolving(widest)
    amount = f"{described.text(widest)} {described.unit}".strip()
    return (
        f"The 95 % intervals of the {in_sentence(described.name)} are within ±{amount}." if widest > 0 else ""
    )


def _with_channel_key(runs: list[Results]) -> list[Results]:
    """If their channels differ, the runs as if each had swept `channel` over its own."""
    # Against a sweep of whole channels, `joined` finds the place of every other run.
    sweeping = [run for run in runs if CHANNEL in run.swept]
    channels = _differing_channel_keys(sweeping or runs)
    if not any(channels):
        return runs
    if sweeping:
        keys = ", ".join(f"{CHANNEL}.{key}" for key in channels[0])
        raise ResultsError(f"these folders sweep channels that differ in {keys}; make a table of each")
    return [
        replace(run, table=run.table.assign(channel=name), run=run.run | {"swept": [CHANNEL, *run.swept]})
        for run, name in zip(runs, _channel_names(channels, folder_names(runs)), strict=True)
    ]


def _differing_channel_keys(runs: list[Results]) -> list[dict[str, Any]]:
    """For each run, its values of the channel's keys on which the runs disagree; None if it has none."""
    settings = [fixed_settings(run) for run in runs]
    swept = {key for run in runs for key in run.swept}
    differing = []
    for key in dict.fromkeys(key for own in settings for key in own if key.startswith(f"{CHANNEL}.")):
        # A sweep of the model records only the keys that were written.
        values = [own.get(key) for own in settings if key in own or "channel.model" not in swept]
        if key not in swept and any(value != values[0] for value in values):
            differing.append(key)
    return [{key.removeprefix(f"{CHANNEL}."): own.get(key) for key in differing} for own in settings]


def _channel_names(channels: list[dict[str, Any]], folders: list[str]) -> list[str]:
    """Such as "indoor" or "paths = 2", by the first key that tells all apart, or else the folders' names."""
    firsts = [channels.index(channel) for channel in channels]
    for key in channels[0]:
        values = [channel[key] for channel in channels]
        is_file = key.endswith("path")
        if not is_file and None not in values and len(set(map(value_text, values))) == len(set(firsts)):
            return [value if isinstance(value, str) else f"{key} = {value_text(value)}" for value in values]
    return [folders[first] for first in firsts]
