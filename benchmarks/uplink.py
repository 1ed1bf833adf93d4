"""Our Polar list decoder against Sionna's hybrid one, on the same received blocks."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.timing import Race, per_second
from linksim.streams import complex_normal
from linksim.uplink import qam
from linksim.uplink.uci import UciCode

BITS, USES = 111, 128

# Sionna gets the best of these. Larger batches are no faster.
BATCH_SIZES_AT_SNR_DB = {0: (1500,), 2: (1500, 4000)}


def races() -> Iterator[Race]:
    import tensorflow as tf
    from sionna.phy.fec.polar import Polar5GDecoder, Polar5GEncoder

    code, rng = UciCode(BITS, 2 * USES), np.random.default_rng(1)
    decoder = Polar5GDecoder(Polar5GEncoder(BITS, 2 * USES), "hybSCL", list_size=8)
    # Its list stage calls back into NumPy, which rules out XLA.
    hybrid = tf.function(decoder)
    for snr_db, sizes in BATCH_SIZES_AT_SNR_DB.items():
        blocks, noise_var = max(sizes), 10 ** (-snr_db / 10)
        payload = rng.integers(0, 2, (blocks, BITS), np.uint8)
        symbols = qam.modulate(code.encode(payload), 2) + noise_var**0.5 * complex_normal(rng, (blocks, USES))
        llr = qam.demodulate(symbols, np.full(symbols.shape, noise_var, np.float32), 2)
        decoded = {}

        def peer(logits, decoded=decoded):
            decoded[len(logits)] = hybrid(logits).numpy()

        peer_speed = max(per_second(partial(peer, -llr[:size]), size, seconds=0) for size in sizes)
        ours, theirs = (
            (bits != payload).any(axis=1).sum() for bits in (code.decode(llr)[0], decoded[blocks])
        )
        yield Race(
            f"Polar list-8 decoding, {BITS} bits in {USES} uses at {snr_db} dB",
            "block",
            per_second(partial(code.decode, llr), blocks),
            "Sionna's hybrid decoder",
            peer_speed,
            goal=10,
            note=f"block errors in the same {blocks} blocks: {ours}, and Sionna {theirs}",
        )
