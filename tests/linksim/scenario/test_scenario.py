import re
import tomllib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import linksim
from feedback.codecs.pca import Pca
from linksim.bundled import bundled_scenarios
from linksim.channels.mmwave import MmWaveSettings
from linksim.scenario.study import load_study
from linksim.scenario.values import sweep_values

PLAIN = '[channel]\nmodel = "mmwave"\n[schemes.a]\ncodec = "pca"\nratio = "1/4"\n'


@pytest.fixture
def file(tmp_path):
    def write(text, name="s.toml"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("mmwave", "mmWave").replace("pca", "PCA"),
        PLAIN.replace('"1/4"', "0.25"),
        PLAIN.replace("1/4", "1 / 4"),
        PLAIN.rstrip(),
    ],
)
def test_files_as_people_write_them(file, text):
    assert load_study(file(text)).resolved() == load_study(file(PLAIN)).resolved()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN + "[timing]\ndealy_slots = 2", "unknown key timing.dealy_slots; did you mean delay_slots?"),
        (PLAIN + "ration = 1", "unknown key schemes.a.ration; did you mean ratio?"),
        (PLAIN + "[uplnk]", "unknown key uplnk; did you mean uplink?"),
        ('drops = "many"\n' + PLAIN, "drops: should be a valid integer, not 'many'"),
        ("drops = true\n" + PLAIN, "drops: should be a valid integer"),
        (PLAIN + "[uplink]\nsnr_db = nan", "uplink.snr_db: should be a finite number"),
        (
            PLAIN + "[uplink]\nsnr_db = [0, 10]",
            "uplink.snr_db: should be a valid number, not [0, 10]; to try",
        ),
        (PLAIN.replace("1/4", "4"), "schemes.a.ratio: should be less than or equal to 1"),
        (PLAIN.replace("1/4", "1/0"), "schemes.a.ratio: '1/0' is not a ratio"),
        (PLAIN.replace("1/4", "1/9999"), "schemes.a: ratio 0.00010001 of 512 real values leaves nothing"),
        (PLAIN.replace('"1/4"', "1/4"), "line 5"),
        (PLAIN.replace("pca", "fistanet"), "unknown codec 'fistanet'; did you mean fista-net?"),
        (PLAIN.replace('codec = "pca"', ""), 'schemes.a: needs codec = "NAME"'),
        (PLAIN + 'weights = "gone.npz"', "schemes.a.weights: no file"),
        (PLAIN + 'weights = "s.toml"', "not a weights file"),
        (PLAIN.replace("pca", "gone.py:Mine"), "gone.py; a relative path"),
        (PLAIN.replace("schemes.a", "schemes.perfect"), "choose another name"),
        (PLAIN + "[uplink]\nchannel_uses = 10", "schemes.a: "),
        (PLAIN + "[downlink]\nlayers = 2\n[sweep]\nchannel.rx = [2, 1]", "carry 1 at most"),
        (PLAIN + "[timing]\nslots = 3\ndelay_slots = 3", "ends within the warm-up"),
        (PLAIN + '[sweep]\n"uplink.snr" = [1]', "unknown key uplink.snr; did you mean snr_db?"),
        (PLAIN + '[sweep]\n"schemes.b.ratio" = [1]', "no scheme b"),
        (PLAIN + "[sweep]\nseed = []", "sweep of seed: there are no values"),
        (PLAIN + '[sweep]\nseed = "1:1e9:1"', "1,000,000,000 points and the limit is 20,000"),
        (PLAIN + '[sweep]\nseed = "1:200"\ndrops = "1:200"', "40,000 points and the limit is 20,000"),
        (PLAIN + "[timing]\ndelay_slots = 100000", "GB and memory_gb is 8; shorten timing.delay_slots"),
        ('extends = "s.toml"', "look for a file that extends itself"),
        ('extends = "mmwve"', "did you mean mmwave?"),
        ("a = " + "[" * 5000 + "]" * 5000, "nests more than 8"),
        ("a = " + "[" * 400 + "]" * 400, "nests more than 8"),
        ("a" + ".a" * 5000 + " = 1", "nests more than 8"),
        (PLAIN.encode("utf-16"), "save it as UTF-8"),
        ("", "channel is missing"),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_a_mistake_gets_one_message_with_the_place_and_the_cure(file, text, message):
    with pytest.raises(linksim.InputError, match=re.escape(message)) as caught:
        linksim.check(file(text))
    assert "s.toml" in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("name", bundled_scenarios())
def test_bundled_scenarios_are_valid_train_nothing_and_survive_show(name, file):
    assert len(linksim.check(name)) == 1
    study = load_study(name)
    assert load_study(file(study.toml())).resolved() == study.resolved()


def test_extends_merges_tables_pins_swept_keys_and_keeps_each_files_paths(file):
    file("", "base/w.npz")
    file(
        PLAIN + 'weights = "w.npz"\n[schemes.b]\ncodec = "pca"\n[sweep]\nseed = [1, 2]\ndrops = [3]',
        "base/b.toml",
    )
    child = linksim.load(file('extends = "base/b.toml"\nseed = 7\nschemes.b = false\nchannel.tx = 4'))
    assert (child.seed, child.sweep, child.channel.tx, list(child.schemes)) == (7, {"drops": [3]}, 4, ["a"])
    assert child.schemes["a"].weights.endswith("base/w.npz")


def test_set_pins_a_swept_key_and_sweep_replaces_the_files():
    assert [point.swept for point in load_study("mmwave", {"uplink.snr_db": 7}).points] == [{}]
    points = load_study("mmwave", sweep={"schemes.*.ratio": "1/4,1/8", "seed": np.arange(2)}).points
    assert [(p.scenario.schemes["pca"].ratio, p.scenario.seed) for p in points] == [
        (0.25, 0),
        (0.25, 1),
        (0.125, 0),
        (0.125, 1),
    ]


def test_a_sweep_of_every_ratio_leaves_a_pretrained_model_its_own(tmp_path):
    (path := tmp_path / "half.onnx").touch()
    onnx = {"codec": "onnx", "encoder_path": str(path), "decoder_path": str(path)}
    (point,) = load_study("mmwave", {"schemes": {"mine": onnx}}, {"schemes.*.ratio": [0.5]}).points
    assert (point.scenario.schemes["pca"].ratio, point.scenario.schemes["mine"].ratio) == (0.5, None)


def test_another_model_keeps_only_the_keys_it_shares():
    channel = linksim.load("cdl-c", set={"channel.speed_kmh": 5, "channel.model": "uma"}).channel
    assert (channel.model, channel.speed_kmh) == ("uma", 5)


def test_a_typed_scenario_equals_its_file(file):
    typed = linksim.Scenario(channel=MmWaveSettings(), schemes={"a": Pca.Settings(ratio="1/4")})
    assert load_study(typed).resolved() == load_study(file(PLAIN)).resolved()


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("-5:10:5", [-5, 0, 5, 10]),
        ("0:0.3:0.1", [0, 0.1, 0.2, 0.3]),
        ("3:1:-1", [3, 2, 1]),
        ("0, 10,10", [0, 10]),
        ("[0, 10]", [0, 10]),
        ("awgn,ideal", ["awgn", "ideal"]),
        ("1/4,.5", ["1/4", 0.5]),
    ],
)
def test_sweep_values(text, values):
    assert sweep_values(text) == values


NAMES = st.text(min_size=1, max_size=12).filter(
    lambda name: name.isprintable() and name.strip() and name not in ("perfect", "no-csi")
)
VALUES = st.recursive(
    st.integers() | st.floats() | st.booleans() | st.text(max_size=6),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["codec", "model", "x"]), inner)
    ),
    max_leaves=4,
)
KEYS = (
    "seed channel channel.model channel.tx schemes schemes.a schemes.a.codec schemes.a.weights timing.slots"
)


@settings(derandomize=True, deadline=None, database=None)
@given(NAMES, st.integers(1, 512))
def test_any_printable_name_and_ratio_survive_toml(name, values):
    tables = {"channel": {"model": "mmwave"}, "schemes": {name: {"codec": "pca"}}}
    study = load_study(tables, {"schemes.*.ratio": f"{values}/512"})
    assert linksim.load(tomllib.loads(study.toml())).schemes[name].ratio == values / 512


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(st.sampled_from([*KEYS.split(), "schemes.*.ratio", "downlink.precoders", "sweep", "extends"]), VALUES)
def test_any_value_is_accepted_or_refused_with_a_message(key, value):
    try:
        notes = linksim.check(tomllib.loads(PLAIN), set={key: value})
    except linksim.InputError as error:
        assert key.split(".")[0] in str(error)
    else:
        assert "is valid" in notes[0]


def test_a_typed_scenario_hands_no_defaults_to_another_model():
    assert linksim.load(linksim.load("mmwave"), set={"channel.model": "cdl"}).channel.carrier_ghz == 3.5


def test_a_value_that_a_sweep_would_replace_is_refused(file):
    parent = file(PLAIN + '[sweep]\n"schemes.*.ratio" = [0.1, 0.2]', "parent.toml")
    with pytest.raises(linksim.InputError, match="set that instead"):
        linksim.load(parent, set={"schemes.a.ratio": 0.5})
    with pytest.raises(linksim.InputError, match="set that instead"):
        linksim.load(file('extends = "parent.toml"\nschemes.a.ratio = 0.5'))
    with pytest.raises(linksim.InputError, match="no such scheme to drop"):
        linksim.load(file('extends = "parent.toml"\nschemes.b = false'))
