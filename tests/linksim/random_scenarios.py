"""Draws small scenarios over every channel, codec, uplink, precoder and timing, with a taste for extremes."""

import random

import numpy as np

from feedback.codecs.registry import CODECS
from linksim.channels.registry import CHANNELS
from linksim.downlink.precoders import PRECODERS
from linksim.streams import complex_normal

NETWORKS = {"csinet", "csinet+", "fista-net", "ista-net+", "transformer", "tslr", "tslr-svd"}
ODDS = dict.fromkeys(["csinet", "csinet+", "ista-net+", "transformer"], 0.03)
ODDS |= dict.fromkeys(["uma", "umi", "rma"], 0.1)
ODDS["onnx"] = 0  # it needs files that were made for the channel
"""What is slow to run is drawn less often; the others have odds of 1."""
FILE_FAULTS = ["one path", "rank one", "dead antenna", "empty tones", "guard tones", "no path", "constant"]


class Scenarios:
    def __init__(self, seed, folder):
        self.rng, self.folder = random.Random(seed), folder

    def one_of(self, *choices):
        return self.rng.choice(choices)

    def some_of(self, choices, most):
        return self.rng.sample(list(choices), self.rng.randint(1, most))

    def name_in(self, registry):
        return self.rng.choices(list(registry), [ODDS.get(name, 1) for name in registry])[0]

    def draw(self):
        pick = self.one_of
        users = pick(1, 1, 2, 3)
        channel = self.channel(pick("file", self.name_in(CHANNELS), self.name_in(CHANNELS)), users)
        schemes = {f"scheme-{number}": self.scheme(self.name_in(CODECS)) for number in range(pick(1, 1, 2))}
        if users > 1 and pick(True, False, False):
            schemes["mixed"] = {"per_user": [pick(*schemes) for _ in range(users)]}
        path_loss_db = 140 if channel.get("normalise") is False else 0
        scenario = {
            "seed": pick(0, 7, 2**62),
            "drops": pick(1, 2, 9),
            "channel": channel,
            "schemes": schemes,
            "uplink": self.uplink(),
            "estimation": {"model": pick("perfect", "ls", "lmmse"), "snr_db": pick(-100, -10, 20, 200)},
            "downlink": {
                "snr_db": pick(-100, -15, 0, 30, 100) + pick(0, path_loss_db, path_loss_db),
                "layers": pick(1, 2, 2, 3, 4),
                "precoders": self.some_of(PRECODERS, 3),
                "subband_tones": pick(1, 2, 5, 100),
                "throughput": pick(True, *[False] * 5),
                "bler_target": pick(0.1, 0.5, 0.99),
                "cqi": pick("wideband", "wideband", "subband"),
            },
            "timing": pick({}, {}, self.timing()),
            "stop": pick({}, {"sgcs": 0.1, "nmse_db": 1, "min_drops": 2}),
            "sweep": pick({}, {}, {"uplink.snr_db": [-100, 200]}),
        }
        has_cells = channel["model"] in ("uma", "umi", "rma") and users == 1
        return self.in_network(scenario) if has_cells and pick(True, False) else scenario

    def in_network(self, scenario):
        pick = self.one_of
        network = {"sites": pick(1, 1, 7), "users_per_sector": pick(1, 3), "interferers": pick(0, 2, 100)}
        network |= {
            "power_dbm": pick(-50, 41, 100),
            "paired_users": pick(1, 2, 16),
            "fairness_slots": pick(1, 50),
        }
        network |= {"transmissions": pick(1, 4), "harq_slots": pick(1, 3), "uplink_load": pick(0, 1)}
        network |= pick({}, {"traffic": "files", "file_mb": pick(0.001, 0.5), "load_mbps": pick(0.001, 100)})
        return scenario | {
            "drops": pick(1, 2),
            "network": network,
            "uplink": scenario["uplink"] | {"snr_db": 10},
            "downlink": scenario["downlink"] | {"snr_db": 0, "throughput": True},
            "timing": scenario["timing"] | {"warmup_slots": pick(0, 5), "slots": 12},
            "sweep": pick({}, {"network.p0_dbm": [-202, 24]}),
        }

    def channel(self, model, users):
        pick = self.one_of
        keys = {"model": model, "users": users}
        if model == "file":
            return keys | self.file(users)
        if model not in ("mmwave", "cost2100", "cdl", "uma", "umi", "rma"):
            return keys
        keys["speed_kmh"] = pick(0, 3, 120)
        if model == "mmwave":
            sizes = {"tx": pick(1, 2, 4, 7, 8), "rx": pick(1, 2, 3, 5)}
            return keys | sizes | {"paths": pick(1, 1, 2, 5), "angle_std_deg": pick(0, 50)}
        if model == "cost2100":
            environment = pick("indoor", "indoor", "indoor", "semi-urban-los")
            sizes = {"tx": pick(1, 4, 8), "subcarriers": pick(1, 5, 40), "delay_taps": pick(1, 4, 32)}
            return keys | sizes | {"environment": environment}
        keys |= {"columns": pick(1, 2, 4), "rows": pick(1, 1, 2), "polarisations": pick(1, 2, 2)}
        keys |= {"rx": pick(1, 2, 3, 4), "subcarriers": pick(1, 2, 13), "pattern": pick("38.901", "omni")}
        if model == "cdl":
            keys |= {"profile": pick(*"abcde"), "delay_spread_ns": pick(0, 300, 100_000)}
        return keys

    def file(self, users):
        pick, rng = self.one_of, np.random.default_rng(self.rng.getrandbits(32))
        shape = (60, 12, users, pick(1, 4, 9), pick(1, 2, 4), pick(2, 4, 8))
        h = complex_normal(rng, shape)
        for fault in self.some_of(FILE_FAULTS, 2):
            if fault == "one path":
                steps = rng.random((3, shape[0], 1, users, 1, 1, 1))
                h = h[..., :1, :1, :1] * np.exp(2j * np.pi * (steps * np.indices(shape)[3:]).sum(0))
            elif fault == "rank one":
                h = h[..., :1] * h[..., :1, :]
            elif fault == "dead antenna":
                h[..., -1] = 0
                h[..., 1:2, :] = 0
            elif fault == "empty tones":
                h[::2, :, :, 1::2] = 0
            elif fault == "guard tones":
                h[:, :, :, 1::3] = pick(0, np.nan)
            elif fault == "no path":
                h[::3] = 0
            else:
                h = h[:, :1, :, :1, :1, :1] * np.ones(shape)
        keys = pick({}, {}, {"normalise": False})
        path = self.folder / f"channels-{self.rng.getrandbits(32)}.npy"
        np.save(path, h * (1e-7 if keys else pick(1e-20, 1, 1e20)))
        axes = ["drop", "time", "user", "subcarrier", "rx", "tx"]
        return keys | {"path": str(path), "axes": axes, "train_fraction": 0.5, "polarisations": pick(1, 2)}

    def scheme(self, codec):
        pick = self.one_of
        analog = {"ratio": pick("1/8", "1/3", 1), **pick({}, {}, {"quantizer_bits": pick(1, 4, 12)})}
        taps = pick({}, {}, {"taps": pick(1, 2)})
        if codec in NETWORKS:
            size = {"csinet": {}, "csinet+": {}, "transformer": {"width": 4}}.get(codec, {"stages": 2})
            keys = {"input": pick("channel", "eigenvectors"), "training": {"samples": 64}}
            return {"codec": codec, **keys, **analog, **taps, **size}
        keys = {
            "etype2": {"combination": pick(1, 2, 3, 6), "predict": pick(True, False)}
            | pick({}, {}, {"intervals": pick(1, 2, 4, 8)}),
            "fista": analog | taps | {"iterations": pick(1, 5)},
            "hybrid": {"samples": 256},
            "paths": pick(analog, {"bits": pick(20, 60, 400)}),
            "pca": analog
            | taps
            | {"input": pick("channel", "eigenvectors"), "design_snr_db": pick(-30, 100)},
            "tracking": {"bits": pick(30, 111), "predict": pick(True, False), "memory": pick(0, 0.9)},
            "tval3": analog | taps | {"iterations": pick(1, 5)},
            "type1": {"subband_pmi": pick(True, False), "predict": pick(True, False)},
        }
        return {"codec": codec, **keys.get(codec, {})}

    def uplink(self):
        pick = self.one_of
        keys = {"model": pick("ideal", "awgn", "fading"), "snr_db": pick(-100, -5, 10, 200)}
        keys |= {"loss": pick(0, 0, 0.5, 1), **pick({}, {}, {"channel_uses": pick(40, 128, 700)})}
        keys |= {"profile": pick("rayleigh", "tdl-a", "tdl-d"), "delay_spread_ns": pick(0, 300)}
        for offset in ("beta_part1_short", "beta_part1_long", "beta_part2"):
            keys |= pick({}, {}, {offset: pick(1.125, 20)})
        return keys | {"antennas": pick(1, 4), "pilots": pick(1, 12), "estimation": pick("lmmse", "perfect")}

    def timing(self):
        pick = self.one_of
        keys = {"period_slots": pick(1, 2, 5), "delay_slots": pick(0, 1, 4), "trace": pick(True, False)}
        return keys | pick({}, {"slots": 12}, {"slots": 11, "warmup_slots": 9})
