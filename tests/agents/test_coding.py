import jax
import numpy as np
import pytest
from scipy import stats
from scipy.spatial import distance

from effcom import Unsupported, channels
from effcom_agents.coding import binary_codes, codebooks, decoders, quantisers, schemes


def block_errors(channel, trials=400_000):
    codebook = codebooks.build(channel, [16])
    decision, sent = decoders.maximum_likelihood(channel, codebook), np.arange(trials) % 16
    heard = channels.send(channel, 0, codebook[sent]).astype("float32")
    return np.asarray(jax.vmap(decision.pick)(heard, np.random.default_rng(0).random((trials, 1)))) != sent


def test_seven_bits_get_the_stated_hamming_code():
    rows = codebooks.build(channels.bsc(7), [16])[[8, 4, 2, 1]]
    assert ["".join(map(str, row)) for row in rows] == ["1000110", "0100101", "0010011", "0001111"]


@pytest.mark.parametrize(("p", "expected"), [(0.05, 0.044381), (0.1, 0.149694), (0.2, 0.423283)])
def test_hamming_block_error(p, expected):
    errors = block_errors(channels.bsc(7, p))
    assert stats.binomtest(int(errors.sum()), errors.size, expected).pvalue > 1e-4


@pytest.mark.parametrize(("snr_db", "expected"), [(0, 0.222), (2, 0.091), (4, 0.021)])
def test_soft_hamming_block_error_and_that_real_input_does_no_worse(snr_db, expected):
    assert block_errors(channels.awgn(7, snr_db, "bpsk")).mean() == pytest.approx(expected, abs=0.002)
    assert block_errors(channels.awgn(7, snr_db)).mean() < expected + 0.002


# The largest minimum distance of a binary linear code with 4 information bits; Griesmer's bound is tight here.
@pytest.mark.parametrize(("length", "least"), [(4, 1), (5, 2), (6, 2), (8, 4), (11, 5), (12, 6), (14, 7), (15, 8)])
def test_searched_codes_have_the_best_minimum_distance(length, least):
    assert codebooks.build(channels.bsc(length), [16])[1:].sum(1).min() == least


def test_long_words_decode_to_a_nearest_codeword():
    channel = channels.bsc(40, 0.3)
    codebook, heard = codebooks.build(channel, [16]), np.random.default_rng(0).integers(2, size=(500, 40))
    _, chances = jax.vmap(decoders.maximum_likelihood(channel, codebook).outcomes)(heard.astype("float32"))
    distances = (heard[:, None] != codebook).sum(-1)
    nearest = distances == distances.min(1, keepdims=True)
    np.testing.assert_allclose(chances, nearest / nearest.sum(1, keepdims=True), rtol=1e-6)


@pytest.mark.parametrize("power", ["block", "peak", "average"])
@pytest.mark.parametrize("n", [1, 2, 3, 9])
def test_real_codewords_are_distinct_and_within_the_power(n, power):
    channel = channels.awgn(n, power=power)
    codebook = codebooks.build(channel, [16])
    assert len(np.unique(codebook, axis=0)) == 16
    powers = (codebook**2).mean(1)
    assert (powers.mean() if power == "average" else powers.max()) == pytest.approx(1, abs=1e-3)


def test_two_reals_get_nearly_the_best_packing_of_a_disc():
    # 16 equal discs fit in one of 4.6154 times their radius, so their centres are 2 / 3.6154 of its radius apart.
    assert distance.pdist(codebooks.build(channels.awgn(2), [16])).min() > 0.99 * 2**0.5 * 2 / 3.6154


def least_weight(generator):
    messages = (np.arange(1, 2 ** len(generator))[:, None] >> np.arange(len(generator))) & 1
    return (messages @ generator % 2).sum(1).min()


@pytest.mark.parametrize(
    ("family", "length", "bits", "least"),
    [
        ("repetition", 15, 5, 3),
        ("hamming", 7, 4, 3),
        ("hamming", 8, 4, 4),
        ("hamming", 15, 11, 3),
        ("hamming", 12, 8, 3),
        ("bch", 15, 7, 5),
        ("bch", 15, 5, 7),
        ("bch", 31, 11, 11),
        ("bch", 32, 6, 16),
        ("bch", 18, 8, 5),
        ("best", 31, 11, 11),
    ],
)
def test_codes_have_their_textbook_distances(family, length, bits, least):
    generator = binary_codes.FAMILIES[family](length, bits)
    assert generator.shape == (bits, length)
    assert least_weight(generator) == least


def test_a_code_that_does_not_fit_is_refused():
    with pytest.raises(Unsupported, match="needs 7, and the block has 6"):
        codebooks.build(channels.bsc(6), [16], "hamming")
    with pytest.raises(Unsupported, match="is binary"):
        codebooks.build(channels.qsc(n=4, q=3), [4], "bch")


GAUSSIAN = stats.norm.ppf((np.arange(200_000) + 0.5) / 200_000)


# The uniform figures are Max's (1960).
@pytest.mark.parametrize(
    ("levels", "best", "even"), [(2, 0.36338, 0.3634), (4, 0.11748, 0.1188), (8, 0.03455, 0.03744)]
)
def test_quantisers_of_a_gaussian(levels, best, even):
    assert quantisers.error(quantisers.lloyd_max(GAUSSIAN, levels), GAUSSIAN) == pytest.approx(best, abs=2e-5)
    assert quantisers.error(quantisers.uniform(GAUSSIAN, levels), GAUSSIAN) == pytest.approx(even, abs=2e-4)


def test_bits_go_where_the_variance_is():
    samples = np.random.default_rng(0).normal(size=(4000, 2)) * (4, 1)
    steps = quantisers.allocations(
        samples, lambda column, n: quantisers.lloyd_max(samples[:, column], n), lambda q: ((q - samples) ** 2).mean()
    )
    wide, narrow = next(levels for levels in steps if levels[1] == 4)
    assert 3 <= wide / narrow <= 5


@pytest.mark.parametrize(
    "spec",
    [
        "bsc(60, 0.002)",
        "qsc(n=20, q=4, p=0.001)",
        "awgn(9, 50)",
        "complex_awgn(12, 25, '16qam', output=soft)",
        "rayleigh(n=32, snr_db=50, csi='none', coherence=8)",
        "rayleigh(n=40, snr_db=30, input=qpsk)",
        "packet(0, bec(40, 0.01))",
    ],
)
def test_a_payload_of_several_blocks_comes_back(spec):
    channel, radices = channels.parse(spec), [10, 7, 60, 2]
    scheme = schemes.for_digits(channel, radices)
    payloads = np.random.default_rng(0).integers(radices, size=(200, 4))
    heard = channels.send(channel, 0, jax.vmap(scheme.encode)(payloads)).astype("float32")
    deciders = [decoders.maximum_likelihood(channel, book, scheme.uses_of(i)) for i, book in enumerate(scheme.books)]
    decoded = jax.vmap(lambda output: scheme.payload([d.pick(output, np.full(1, 0.5)) for d in deciders]))(heard)
    assert len(scheme.books) == 2
    assert (decoded == payloads).all(1).mean() > 0.97
