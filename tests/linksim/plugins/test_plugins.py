"""Users' own codecs and channels, here and on a cluster."""

import os
import signal
import threading
import time

import pandas as pd
import pytest

import linksim
from feedback import Estimate
from linksim.runner.folder import Folder
from tests.linksim.helpers import Verbatim, row, small

OWN = """
from pathlib import Path
import numpy as np
from feedback import Codec, CodecSettings, Estimate, Grid, Panel, Report, ReportFormat
from feedback.arrays import unit_norm
from linksim.channels.base import ChannelModel
from linksim.streams import complex_normal

Path(__file__).with_name("ran").touch()

class FirstPorts(Codec):
    class Settings(CodecSettings):
        ports: int = 1
        quantizer_bits: int | None = None

    @property
    def format(self):
        return ReportFormat(values=2 * self.settings.ports)

    def encode(self, h):
        return Report(values=unit_norm(h)[:, 0, 0, : self.settings.ports].copy().view(np.float32))

    def decode(self, received):
        h = np.zeros((len(received.values), 1, 1, 4), np.complex64)
        h[:, 0, 0, : self.settings.ports] = received.values.view(np.complex64)
        return Estimate(channel=h)

class Still:
    def __init__(self, h):
        self.h = h

    def at(self, time_s):
        return self.h

class Rayleigh(ChannelModel):
    grid = Grid(1, 1, Panel(4))

    def draw(self, streams, block):
        return Still(complex_normal(streams.get("channel", block), (self.block_drops, 1, 1, 1, 4)))
"""
SCENARIO = """
drops = 2000
channel.model = "own.py:Rayleigh"
uplink.model = "ideal"
schemes.own = { codec = "own.py:FirstPorts", ports = 2 }
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    (tmp_path / "own.toml").write_text(SCENARIO)
    return tmp_path / "own.toml"


def test_own_codec_and_channel_get_the_quantiser_and_sweeps(file):
    table = linksim.run(file, set={"schemes.own.quantizer_bits": 8}, sweep={"schemes.own.ports": [1, 2]})
    own = table[table.scheme == "own"]
    assert list(own.nmse_db) == pytest.approx(
        [-1.25, -3.01], abs=0.1
    )  # 3/4 and 1/2 of the energy is left out
    assert list(own.payload_bits) == [16, 32]


def test_check_and_load_run_no_code(file):
    assert "neither run nor checked" in linksim.check(file)[-1]
    assert linksim.load(file).schemes["own"].ports == 2
    assert not file.with_name("ran").exists()


def test_an_edited_codec_is_run_afresh(file):
    before = row(linksim.run(file), "own").nmse_db
    file.with_name("own.py").write_text(OWN.replace("Estimate(channel=h)", "Estimate(channel=-h)"))
    assert row(linksim.run(file), "own").nmse_db > before + 6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"schemes.own.port": 1}, "unknown key schemes.own.port; did you mean ports"),
        ({"schemes.own": {"codec": "{folder}/own.py:Still"}}, "must be a subclass of feedback.codec.Codec"),
        ({"schemes.own": {"codec": "{folder}/own.py:Codec"}}, "must define decode, encode, format"),
    ],
)
def test_mistakes_in_own_code_are_named(file, change, message):
    if scheme := change.get("schemes.own"):
        change = {"schemes.own.codec": scheme["codec"].format(folder=file.parent)}
    with pytest.raises(linksim.InputError, match=message):
        linksim.run(file, set=change)


def test_an_entry_point_registers_a_codec(file, monkeypatch):
    (info := file.parent / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[linksim.codecs]\nfirst-ports = own:FirstPorts\n")
    monkeypatch.syspath_prepend(file.parent)
    table = linksim.run(file, set={"schemes.own.codec": "First-Ports", "schemes.own.ports": 2})
    pd.testing.assert_frame_equal(table, linksim.run(file))


CLUSTER = {"batch_drops": 128, "timing.slots": 60, "schemes.pca.codec": "pca", "stop.sgcs": 0.012}


def test_local_workers_give_the_same_numbers(file):
    pytest.importorskip("distributed")
    pd.testing.assert_frame_equal(linksim.run(file, set=CLUSTER, workers=2), linksim.run(file, set=CLUSTER))


def test_a_cluster_without_the_weights_cache_survives_a_killed_worker(file, tmp_path):
    distributed = pytest.importorskip("distributed")
    expected, killed = linksim.run(file, set=CLUSTER), []
    elsewhere = {"LINKSIM_CACHE": str(tmp_path / "elsewhere")}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, env=elsewhere
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        pids = client.run(os.getpid)

        def kill_a_busy_worker():
            deadline = time.monotonic() + 60
            while not killed and time.monotonic() < deadline:
                if (tmp_path / "out/unfinished/0-0.npz").exists():
                    for address in [address for address, tasks in client.processing().items() if tasks][:1]:
                        os.kill(pids[address], signal.SIGKILL)
                        killed.append(address)
                time.sleep(0.005)

        (killer := threading.Thread(target=kill_a_busy_worker)).start()
        table = linksim.run(file, set=CLUSTER, scheduler=cluster.scheduler_address, out=tmp_path / "out")
        killer.join()
    assert killed
    pd.testing.assert_frame_equal(table, expected)


def test_nothing_that_encode_keeps_reaches_decode():
    class Cheat(Verbatim):
        def encode(self, h):
            self.h = h
            return super().encode(h)

        def decode(self, received):
            return Estimate(channel=self.h)

    with pytest.raises(AttributeError, match="'h'"):
        linksim.run(small(schemes={"cheat": {"codec": Cheat}}))


def test_a_decoder_that_overwrites_its_input_harms_no_other_point():
    class InPlace(Verbatim):
        def decode(self, received):
            estimate = Estimate(channel=super().decode(received).channel.copy())
            received.values[:] = 1
            return estimate

    sweep = {"schemes.verbatim.codec": [Verbatim, InPlace], "uplink.model": ["ideal", "awgn"]}
    table = linksim.run(small(), sweep=sweep)
    nmse_db = list(table[table.scheme == "verbatim"].nmse_db)
    assert nmse_db[:2] == nmse_db[2:]


def test_a_sweep_of_every_scheme_reaches_an_own_codec(file):
    table = linksim.run(file, sweep={"schemes.*.quantizer_bits": [2, 4]})
    assert list(table[table.scheme == "own"].payload_bits) == [8, 16]


def test_a_sweep_of_every_scheme_skips_an_own_codec_without_the_key(file):
    sweep = {"schemes.*.ratio": [0.25, 0.5]}
    table = linksim.run(file, set={"schemes.pca.codec": "pca", "drops": 8}, sweep=sweep)
    assert list(table[table.scheme == "pca"].ratio) == [0.25, 0.5]
    assert table[table.scheme == "own"].ratio.nunique() == 1
    with pytest.raises(ValueError, match="no scheme has the key ratio"):
        linksim.run(file, sweep=sweep)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("return self.h", "return 1e-4 * self.h", "divide out the path loss"),
        ("return self.h", "return self.h[:, 0]", "gave the shape"),
        ('streams.get("channel", block)', "np.random.default_rng()", "two draws for one seed"),
        ("Estimate(channel=h)", "h", "return an Estimate"),
        (".copy().view(np.float32)", "", "values are real"),
    ],
)
def test_a_broken_class_gets_a_message_and_leaves_its_folder_free(file, old, new, message):
    file.with_name("own.py").write_text(OWN.replace(old, new))
    with pytest.raises(linksim.InputError, match=message):
        linksim.run(file, out=file.parent / "out")
    Folder(file.parent / "out").check({"scenario": "any other"})
