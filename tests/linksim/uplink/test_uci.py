import numpy as np
import pytest
from scipy.stats import norm

from linksim.uplink import list_decoder, polar
from linksim.uplink.polar import PolarCode
from linksim.uplink.uci import UciCode


def payloads(count, bits):
    return np.random.default_rng(bits).integers(0, 2, (count, bits), np.uint8)


def qpsk_llr(coded, snr_db):
    snr = 10 ** (snr_db / 10)
    noise = np.random.default_rng(0).standard_normal(coded.shape)
    return (2 * snr * (1 - 2.0 * coded) + 2 * np.sqrt(snr) * noise).astype(np.float32)


@pytest.fixture(scope="module")
def sionna():
    from sionna.phy import fec

    return fec


def sionna_encode(sionna, payload, coded_bits):
    return sionna.polar.Polar5GEncoder(payload.shape[1], coded_bits)(payload.astype(np.float32)).numpy()


@pytest.mark.parametrize(
    ("bits", "coded_bits"),
    [
        (111, 256),  # the mother code
        (20, 1088), (62, 280), (360, 1086),  # repeated
        (20, 100), (62, 170), (200, 700),  # punctured
        (20, 42), (111, 244), (539, 768), (1012, 1086),  # shortened, or at the edge of segmentation
    ],
)  # fmt: skip
def test_polar_encoder_equals_sionnas(sionna, bits, coded_bits):
    payload = payloads(8, bits)
    expected = sionna_encode(sionna, payload, coded_bits)
    np.testing.assert_array_equal(UciCode(bits, coded_bits).encode(payload), expected)


@pytest.mark.parametrize(
    ("bits", "coded_bits", "blocks"), [(360, 1088, 2), (539, 2000, 2), (1013, 1400, 2), (2048, 4184, 4)]
)
def test_segments_are_coded_apart_with_the_filler_in_front(sionna, bits, coded_bits, blocks):
    payload = payloads(4, bits)
    filled = np.pad(payload, ((0, 0), (-bits % blocks, 0)))
    expected = [sionna_encode(sionna, part, coded_bits // blocks) for part in np.split(filled, blocks, 1)]
    np.testing.assert_array_equal(UciCode(bits, coded_bits).encode(payload), np.hstack(expected))


def test_puncturing_freezes_the_last_channel_of_its_range():
    # Clause 5.4.1.1 freezes channels 0 to ⌈3N/4 − E/2⌉ − 1, here 95. Sionna 1.2.2 stops one short.
    assert 95 not in PolarCode(44, 11, 192).payload_channels


@pytest.mark.parametrize(("bits", "coded_bits"), [(12, 32), (19, 64), (15, 128), (12, 256), (19, 256)])
def test_parity_check_code_follows_the_standards_register(sionna, bits, coded_bits):
    payload, code = payloads(16, bits), PolarCode(bits, 6, coded_bits)
    # Sionna has no parity-check bits, but supplies the CRC, the reliabilities, G_N and both interleavers.
    stream = iter(sionna.crc.CRCEncoder("CRC6")(payload.astype(np.float32)).numpy().astype(int).T)
    ranked = sionna.polar.utils.generate_5g_ranking(bits + 9, coded_bits, sort=False)[1]
    lightest = 252 if bits <= 15 else 248  # as tabulated in srsRAN
    parity = [*ranked[:2], lightest if coded_bits == 256 else ranked[2]]
    u, y = np.zeros((coded_bits, 16), int), np.zeros((5, 16), int)
    for n in range(coded_bits):
        y = np.roll(y, -1, axis=0)
        if n in parity:
            u[n] = y[0]
        elif n in ranked:
            u[n] = next(stream)
            y[0] ^= u[n]
    mother = u.T @ sionna.polar.utils.generate_polar_transform_mat(int(np.log2(coded_bits))) % 2
    encoder = sionna.polar.Polar5GEncoder(20, 64)
    order = encoder.channel_interleaver(encoder.subblock_interleaving(np.arange(coded_bits)))
    np.testing.assert_array_equal(code.encode(payload), mother[:, order])


def test_one_and_two_bit_codes():
    assert UciCode(1, 4).encode(np.array([[0], [1]], np.uint8)).tolist() == [[0] * 4, [1] * 4]
    assert UciCode(2, 8).encode(np.array([[1, 0]], np.uint8)).tolist() == [[1, 0, 1, 1, 0, 1, 1, 0]]


@pytest.mark.parametrize(("bits", "distance"), [(3, 16), (6, 16), (7, 12), (10, 12), (11, 10)])
def test_block_code_has_the_reed_muller_distances(bits, distance):
    every_payload = (np.arange(1, 2**bits)[:, None] >> np.arange(bits) & 1).astype(np.uint8)
    assert UciCode(bits, 32).encode(every_payload).sum(axis=1).min() == distance


def test_block_code_decodes_like_the_biorthogonal_code_that_it_is():
    # Six bits give 32 orthogonal words and their negatives, whose ML error rate is one integral.
    payload, code, snr = payloads(20_000, 6), UciCode(6, 64), 10 ** (-9 / 10)
    x = np.linspace(0, 12, 2001)
    expected = 1 - np.trapezoid(norm.pdf(x - np.sqrt(64 * snr)) * (1 - 2 * norm.sf(x)) ** 31, x)
    decoded, passed = code.decode(qpsk_llr(code.encode(payload), -9))
    assert passed.all()
    assert (decoded != payload).any(axis=1).mean() == pytest.approx(expected, abs=0.012)


def test_list_decoder_fails_on_the_same_blocks_as_sionnas(sionna):
    payload, code = payloads(300, 111), UciCode(111, 256)
    llr = qpsk_llr(code.encode(payload), 0)
    decoder = sionna.polar.Polar5GDecoder(sionna.polar.Polar5GEncoder(111, 256), "hybSCL", list_size=8)
    theirs = (decoder(-llr).numpy() != payload).any(axis=1)
    ours = (code.decode(llr)[0] != payload).any(axis=1)
    assert 0.3 < theirs.mean() < 0.55
    assert (ours != theirs).mean() < 0.03


@pytest.mark.parametrize(("bits", "coded_bits", "snr_db"), [(111, 256, 4), (12, 24, 4), (40, 70, 5)])
def test_the_single_path_short_cut_changes_nothing(monkeypatch, bits, coded_bits, snr_db):
    code = UciCode(bits, coded_bits)
    llr = qpsk_llr(code.encode(payloads(3000, bits)), snr_db)
    decoded, passed = code.decode(llr)
    monkeypatch.setattr(polar, "list_decode", lambda *arguments: list_decoder._decode_blocks(*arguments, 8))
    listed, listed_passed = code.decode(llr)
    np.testing.assert_array_equal(passed, listed_passed)
    np.testing.assert_array_equal(decoded[passed], listed[passed])


@pytest.mark.parametrize(("bits", "crc_bits"), [(15, 6), (111, 11)])
@pytest.mark.parametrize("snr_db", [-30, -100])
def test_noise_alone_passes_the_crc_once_per_path_in_two_to_its_length(bits, crc_bits, snr_db):
    code, blocks = UciCode(bits, 256), 8000
    _, passed = code.decode(qpsk_llr(code.encode(payloads(blocks, bits)), snr_db))
    expected = blocks * (1 - (1 - 2.0**-crc_bits) ** 8)
    assert passed.sum() == pytest.approx(expected, abs=4 * np.sqrt(expected))


def test_one_bad_block_fails_the_whole_payload():
    code = UciCode(2048, 4184)
    llr = qpsk_llr(code.encode(payloads(5, 2048)), 10)
    for block in range(4):
        llr[block, 1046 * block : 1046 * (block + 1)] = np.random.default_rng(block).standard_normal(1046)
    assert code.decode(llr)[1].tolist() == [False, False, False, False, True]
