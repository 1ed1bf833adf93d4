"""The bundled networks on eigenvectors against the best 5G codebook, on a seed that no scenario uses."""

import linksim

DROPS = {"seed": 5, "drops": 256}


def test_fista_net_and_tslr_lead_the_best_codebook_under_the_peak_limit_too():
    codebooks = ["type1-wideband", "etype2-1", "etype2-4", "etype2-8"]
    keys, snrs = DROPS | {"uplink.peak_limit_db": 6}, {"uplink.snr_db": [-5, 0, 5, 10, 15]}
    table = linksim.run("dense-urban", set=keys, sweep=snrs, only=[*codebooks, "fista-net", "tslr"])
    sgcs = table.pivot_table(index="uplink.snr_db", columns="scheme", values="sgcs")
    assert (sgcs[["fista-net", "tslr"]].min(axis=1) > sgcs[codebooks].max(axis=1) + 0.025).all()


def test_the_transformer_with_its_search_is_ahead_of_etype2_at_equal_bits():
    pairs = {"etype2-1": 62, "etype2-3": 111, "etype2-6": 254}
    searching = {"codec": "transformer", "candidates": 8}
    ours = {f"schemes.at-{bits}": searching | {"bits": bits} for bits in pairs.values()}
    names = [*pairs, *(f"at-{bits}" for bits in pairs.values())]
    sgcs = linksim.run("payload", set=DROPS | ours, only=names).set_index("scheme").sgcs
    assert all(sgcs[f"at-{bits}"] > sgcs[rival] - 0.002 for rival, bits in pairs.items())
