"""Small result folders with known answers, written as docs/results.md describes them."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest


def default_rate(scheme, point, order):
    """A tenth of a bit per dB of feedback SNR; each later scheme needs 5 dB less."""
    return 3 + 0.1 * point.get("uplink.snr_db", 10) + 0.5 * order


def quoted(value):
    text = json.dumps(value) if isinstance(value, list) else value
    return f"'{text}" if isinstance(text, str) and text.startswith(tuple("=+-@'\t\r")) else text


def write_folder(
    folder,
    schemes=("fista-net", "tslr"),
    sweep=None,
    *,
    rate=default_rate,
    cells=lambda scheme, point: {"channel_uses": 64},
    precoders=("svd",),
    drops=lambda scheme: 200,
    users=1,
    schemes_table=None,
    built=lambda scheme: [{}],
    **scenario,
):
    """Every row's rate is `rate`, plus fading that all schemes share, plus a little noise of its own."""
    sweep = sweep or {}
    scenario = {
        "seed": 1,
        "channel": {"model": "mmwave"},
        "uplink": {"snr_db": 10},
        "sweep": sweep,
        "schemes": schemes_table or {},
    } | scenario
    rows, arrays = [], {}
    names = [*schemes, "perfect", "no-csi"]
    for values, name, precoder in itertools.product(itertools.product(*sweep.values()), names, precoders):
        point, order, shape = dict(zip(sweep, values, strict=True)), names.index(name), (drops(name), users)
        fading = np.random.default_rng(scenario["seed"]).uniform(-1, 1, shape)
        noise = np.random.default_rng([scenario["seed"], order + 1]).normal(0, 0.05, shape)
        level = {"perfect": 20.0, "no-csi": 1.5}.get(name) or rate(name, point, order)
        rates = level + (fading - fading.mean()) + (noise - noise.mean())
        fields = {"rate_bps_hz": rates, "sgcs": rates / 25, "nmse": 10 ** (-rates / 4) * (name != "perfect")}
        arrays[f"row{len(rows)}"] = np.rec.fromarrays(fields.values(), [(key, "f4") for key in fields])
        row = {"scheme": quoted(name), "precoder": precoder} | {key: quoted(v) for key, v in point.items()}
        nmse_db = np.nan if name == "perfect" else 10 * np.log10(fields["nmse"].mean())
        means = {
            "nmse_db": nmse_db,
            "sgcs": level / 25,
            "rate_bps_hz": level,
            "precoding_gain_db": level - 1.5,
        }
        for column, mean in means.items():
            error = 0.004 if column == "sgcs" else 0.08
            row |= {column: mean, f"{column}_lo": mean - error, f"{column}_hi": mean + error}
        row |= {"payload_bits": np.nan, "channel_uses": np.nan, "report_loss": 0.0, "drops": shape[0]}
        rows.append(row | (cells(name, point) if name in schemes else {}))

    usual = {"parameters": 12345, "encoder_macc": 65536, "decoder_macc": None, "weights_sha256": "ab" * 32}
    run = {
        "format_version": 1,
        "name": folder.name,
        "scenario": scenario,
        "swept": list(sweep),
        "command": "linksim run scenario.toml",
        "versions": {"numpy": np.__version__},
        "device": "cpu",
        "seconds": {"decode": 1.25},
        "schemes": {
            name: [usual | {"codec": name, "weights_card": {"recipe": "fast"}} | each for each in built(name)]
            for name in schemes
        },
    }
    folder.mkdir(parents=True)
    pd.DataFrame(rows).to_csv(folder / "results.csv", index=False)
    np.savez(folder / "drops.npz", **arrays)
    (folder / "run.json").write_text(json.dumps(run))
    (folder / "scenario.toml").write_text(f"seed = {scenario['seed']}\n")
    return folder


def add_one_drop(folder, schemes):
    """Example channels, and a trace with a report every 4 slots, 2 late, of which the second is lost."""
    images = np.random.default_rng(0).rayleigh(size=(len(schemes) + 1, 8, 16)).astype(np.float32)
    names = ["true channel", *schemes]
    np.savez(
        folder / "examples.npz", names=names, images=images, axes=["delay", "angle"], point="first point"
    )
    events = []
    for name, slot in itertools.product(schemes, range(12)):
        if slot % 4 == 0:
            events.append((slot, name, "report", slot))
        if slot % 4 == 2:
            events.append((slot, name, "lost" if slot == 6 else "arrive", slot - 2))
        events.append((slot, name, "serve", None if slot < 2 else 0 if slot < 10 else 8))
    trace = pd.DataFrame(events, columns=["slot", "scheme", "event", "report_slot"])
    trace.assign(time_ms=trace["slot"] / 2, scheme=trace["scheme"].map(quoted)).to_csv(
        folder / "trace.csv", index=False
    )
    return folder


@pytest.fixture
def make_folder(tmp_path):
    return lambda *arguments, name="run", **options: write_folder(tmp_path / name, *arguments, **options)


@pytest.fixture(scope="session")
def awkward_names():
    return ["<b>x</b> & y", "_a$b$", "$\\nope{", "=1+1", "NA", "1", "a|b*c*[d](e)", "../up 50%"]


@pytest.fixture(scope="session")
def awkward_folder(tmp_path_factory, awkward_names):
    sweep = {"uplink.snr_db": [-5, 0, 5], "schemes.../up 50%.ratio": ["1/8", "1/4"]}
    folder = write_folder(tmp_path_factory.mktemp("awkward") / "<i>run", awkward_names, sweep)
    return add_one_drop(folder, awkward_names)
