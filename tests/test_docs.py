"""The manual's examples run, its links lead somewhere, and its generated pages are current."""

import json
import math
import re
import shlex
import sys
import tomllib
from pathlib import Path
from types import ModuleType

import jsonschema
import pytest
from typer.testing import CliRunner

import linksim
from feedback.codecs.registry import CODECS
from linksim.bundled import bundled_scenarios
from linksim.channels.registry import CHANNELS
from linksim.cli import app
from linksim.downlink.precoders import PRECODERS
from linksim.metrics.catalogue import METRICS
from linksim.scenario.defaults import FIRST_DEFAULTS_FILE, first_defaults_text
from linksim.scenario.reference import columns_text, keys_text, schema_text
from linksim.scenario.study import load_study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def pages_with(language):
    return pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, language)], ids=lambda p: p.name)


@pages_with("python")
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "notebook"}
    for block in blocks(page, "python"):
        exec(block, namespace)
    if (table := namespace.get("table")) is not None:
        assert table.rate_bps_hz.gt(0).all()


@pages_with("toml")
def test_scenario_examples_are_valid(page):
    for block in blocks(page, "toml"):
        assert "is valid" in linksim.check(tomllib.loads(block))[0]


def test_the_four_recipes_work_together(monkeypatch):
    recipes = ModuleType("linksim.recipes")
    monkeypatch.setitem(sys.modules, recipes.__name__, recipes)
    for block in blocks(ROOT / "docs/architecture.md", "python"):
        exec(block, vars(recipes))
    monkeypatch.setitem(CODECS, "antenna", "linksim.recipes:Antenna")
    monkeypatch.setitem(CHANNELS, "rayleigh", "linksim.recipes:Rayleigh")
    monkeypatch.setitem(PRECODERS, "equal-gain", recipes.EqualGain)
    scenario = {"channel": {"model": "rayleigh"}, "schemes": {"antenna": {"codec": "antenna"}}}
    METRICS.append(recipes.OUTAGE)
    try:
        table = linksim.run(scenario, set={"downlink.precoders": ["svd", "equal-gain"]})
    finally:
        METRICS.pop()
    rate = table.set_index(["scheme", "precoder"]).rate_bps_hz
    assert (
        rate["no-csi", "svd"]
        < rate["antenna", "svd"]
        < rate["perfect", "equal-gain"]
        < rate["perfect", "svd"]
    )
    # Without CSI the gain is Gamma(2), which is below 1 with probability 1 − 2/e.
    assert table[table.scheme == "no-csi"].outage.iloc[0] == pytest.approx(1 - 2 / math.e, abs=0.04)


def test_the_first_pages_commands_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in "".join(blocks(ROOT / "docs/index.md", "sh")).splitlines():
        result = CliRunner().invoke(app, shlex.split(command)[1:], catch_exceptions=False)
        assert result.exit_code == 0, result.output
    assert (tmp_path / "first/report.html").exists()
    assert (tmp_path / "nmse.pdf").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_generated_pages_are_current():
    assert (ROOT / "docs/keys.md").read_text("utf-8") == keys_text()
    assert (ROOT / "docs/metrics.md").read_text("utf-8") == columns_text()
    assert (ROOT / "docs/scenario.schema.json").read_text("utf-8") == schema_text()
    assert FIRST_DEFAULTS_FILE.read_text("utf-8") == first_defaults_text()


def test_the_schema_takes_the_bundled_files_and_refuses_a_wrong_key():
    validator = jsonschema.Draft7Validator(json.loads(schema_text()))
    for name, path in bundled_scenarios().items():
        validator.validate(tomllib.loads(path.read_text("utf-8")))
        validator.validate(load_study(name).resolved())
    assert not validator.is_valid({"channel": {"model": "cdl", "paths": 2}})
    assert not validator.is_valid({"schemes": {"a": {"codec": "etype2", "combination": 10}}})
