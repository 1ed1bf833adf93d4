"""The JSON Schema and the key reference, both from the settings classes.

`python -m linksim.scenario.reference` rewrites the copies in docs/, and records the defaults of new keys.
"""

import json
from pathlib import Path
from typing import Any

from linksim.metrics.catalogue import METRICS
from linksim.plugins.catalogue import CHANNEL_CATALOGUE, CODEC_CATALOGUE, Catalogue
from linksim.scenario.defaults import FIRST_DEFAULTS_FILE, first_defaults_text
from linksim.scenario.schema import PerUser, Scenario

Schema = dict[str, Any]
TABLES = ("uplink", "downlink", "timing", "estimation", "network", "stop", "published", "report")
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
WORDS = {"string": "text", "boolean": "true or false", "object": "table", "array": "list"}


def _inlined(settings: Any) -> Schema:
    """A class's schema without references, titles or the nulls that TOML cannot write."""
    schema = settings.model_json_schema()

    def plain(node: Any) -> Any:
        if isinstance(node, list):
            return [plain(item) for item in node if item != {"type": "null"}]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]] | node
        kept = {k: plain(v) for k, v in node.items() if k not in ("$ref", "$defs", "title") and v is not None}
        if len(kept.get("anyOf", ())) == 1:  # an optional key, now that its null is gone
            return kept.pop("anyOf")[0] | kept
        return kept

    inlined: Schema = plain(schema)
    return inlined


def _built_in_schemas(catalogue: Catalogue) -> dict[str, Schema]:
    """The schema of each built-in codec or channel model, by name."""
    return {name: _inlined(catalogue.load(name).Settings) for name in catalogue.built_in}


def _table_by_class(catalogue: Catalogue) -> Schema:
    """A table whose keys depend on the class that it names. Under `extends`, any key may be left out."""
    cases = [
        {
            "if": {"properties": {catalogue.key: {"const": name}}, "required": [catalogue.key]},
            "then": schema | {"required": []},
        }
        for name, schema in _built_in_schemas(catalogue).items()
    ]
    name = {"anyOf": [{"enum": list(catalogue.built_in)}, {"type": "string"}]}
    return {"type": "object", "properties": {catalogue.key: name}, "allOf": cases}


def _top_level() -> Schema:
    """The schema of the top level, with `extends`, which is gone once a scenario is read."""
    top: Schema = _inlined(Scenario) | {"required": []}
    extends = "A bundled name or a file, whose keys this one changes."
    top["properties"] = {"extends": {"type": "string", "description": extends}, **top["properties"]}
    return top


def schema_text() -> str:
    """The JSON Schema of scenario files."""
    top, scheme = _top_level(), _table_by_class(CODEC_CATALOGUE)
    scheme["properties"] |= _inlined(PerUser)["properties"]
    top["properties"]["channel"] = _table_by_class(CHANNEL_CATALOGUE)
    top["properties"]["schemes"]["additionalProperties"] = {"anyOf": [scheme, {"const": False}]}
    return json.dumps({"$schema": "http://json-schema.org/draft-07/schema#", **top}) + "\n"


def _allowed_values(key: Schema) -> str:
    """The values that a key takes, in words."""
    if "anyOf" in key:
        return " or ".join(map(_allowed_values, key["anyOf"]))
    if "enum" in key or "const" in key:
        return ", ".join(f"`{value}`" for value in key.get("enum") or [key["const"]])
    if "items" in key:
        return f"list of {_allowed_values(key['items'])}"
    bounds = ", ".join(f"{sign} {key[bound]:.9g}" for bound, sign in BOUNDS.items() if bound in key)
    return f"{WORDS.get(key['type'], key['type'])} {bounds}".strip()


def _rows(schema: Schema, skip: tuple[str, ...], prefix: str = "") -> list[str]:
    """A Markdown row for each key that is not in `skip`. The keys of an inner table are dotted."""
    rows = []
    for name, key in schema["properties"].items():
        if name in skip:
            continue
        if "properties" in key:
            rows += _rows(key, (), f"{prefix}{name}.")
            continue
        default = f"`{json.dumps(key['default'])}`" if key.get("default", "") != "" else ""
        meaning = " ".join(key.get("description", "").split())
        rows.append(f"| `{prefix}{name}` | {_allowed_values(key)} | {default} | {meaning} |")
    return rows


def _section(title: str, rows: list[str], text: str = "") -> str:
    table = "\n".join(["| Key | Values | Default | Meaning |", "|---|---|---|---|", *rows]) if rows else ""
    return "\n\n".join(filter(None, [title, " ".join(text.split()), table]))


def _class_sections(title: str, catalogue: Catalogue) -> list[str]:
    """The keys that all of a catalogue's classes share, then each one's own. Equal tables appear once."""
    variants = {
        name: _rows(schema, (catalogue.key,)) for name, schema in _built_in_schemas(catalogue).items()
    }
    shared = [row for row in next(iter(variants.values())) if all(row in rows for rows in variants.values())]
    names: dict[tuple[str, ...], list[str]] = {}
    for name, rows in variants.items():
        names.setdefault(tuple(row for row in rows if row not in shared), []).append(f"`{name}`")
    text = f"`{catalogue.key}` is one of the names below, or `file.py:Class` for your own."
    own = [_section(f"### {', '.join(group)}", list(rows)) for rows, group in names.items()]
    return [_section(title, shared, text), *own]


def keys_text() -> str:
    """The text of docs/keys.md."""
    top = _top_level()
    tables = {name: top["properties"][name] for name in TABLES}
    sections = [
        "# Scenario keys",
        "Generated by `python -m linksim.scenario.reference`. [Scenarios](scenarios.md) explains the file.",
        _section("## Top level", _rows(top, (*TABLES, "channel"))),
        *(_section(f"## `[{name}]`", _rows(table, ())) for name, table in tables.items()),
        *_class_sections("## `[channel]`", CHANNEL_CATALOGUE),
        *_class_sections("## `[schemes.NAME]`", CODEC_CATALOGUE),
        _section("### In place of a codec", _rows(_inlined(PerUser), ())),
    ]
    return "\n\n".join(sections) + "\n"


def columns_text() -> str:
    header = ["| Column | Shown as | Meaning |", "|---|---|---|"]
    rows = []
    for metric in METRICS:
        shown = f"{metric.label} ({metric.unit})" if metric.unit else metric.label
        rows.append(f"| `{metric.column}` | {shown} | {metric.definition} |")
    sections = [
        "# Metrics",
        "Generated by `python -m linksim.scenario.reference`. [Definitions](definitions.md) has the terms.",
        "\n".join([*header, *rows]),
        "What does not apply is empty, never 0. All but the overheads have an interval, in `_lo` and `_hi`.",
    ]
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    Path("docs/metrics.md").write_text(columns_text(), encoding="utf-8")
    Path("docs/keys.md").write_text(keys_text(), encoding="utf-8")
    Path("docs/scenario.schema.json").write_text(schema_text(), encoding="utf-8")
    FIRST_DEFAULTS_FILE.write_text(first_defaults_text(), encoding="utf-8")
