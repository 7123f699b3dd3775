import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from effcom import channels, noise
from effcom.noise import Draws


# The known answers published with Random123.
@pytest.mark.parametrize("rolled", [False, True])
@pytest.mark.parametrize(
    ("counter", "key", "expected"),
    [
        ((0,) * 4, (0, 0), (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
        ((0xFFFFFFFF,) * 4, (0xFFFFFFFF,) * 2, (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)),
        (
            (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344),
            (0xA4093822, 0x299F31D0),
            (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
        ),
    ],
)
def test_philox_known_answers(counter, key, expected, rolled):
    words = noise.philox(tuple(map(np.uint32, key)), tuple(map(np.uint32, counter)), rolled)
    assert tuple(map(int, words)) == expected


def test_variates_follow_their_laws_and_are_independent():
    uniform, normal = map(np.asarray, noise.draw(noise.seed_words(0), 0, 0, 0, Draws(2**21, 2**21)))
    assert stats.kstest(uniform, "uniform").pvalue > 1e-3
    assert stats.kstest(normal, "norm").pvalue > 1e-3
    for tail in (normal > 4, normal < -4):
        assert stats.binomtest(int(tail.sum()), tail.size, stats.norm.sf(4)).pvalue > 1e-3
    assert abs(np.corrcoef(uniform, np.abs(normal))[0, 1]) < 4 / np.sqrt(uniform.size)


def test_normals_match_box_muller_in_float64():
    words = np.random.default_rng(0).integers(2**32, size=(4, 10_000), dtype=np.uint32)
    radii = np.sqrt(-2 * np.log((words[::2] + 0.5) / 2**32))
    angles = np.pi * words[1::2].view(np.int32) / 2**32
    angles = np.where(words[1::2] & 1, np.pi - angles, angles)
    expected = np.stack([radii * np.sin(angles), radii * np.cos(angles)], 1).reshape(4, -1)
    np.testing.assert_allclose(noise.to_normals(list(map(jnp.asarray, words))), expected, atol=1e-5)


@pytest.mark.parametrize("kind", noise.Noise._fields)
def test_the_variates_of_one_block_are_independent(kind):
    drawn = np.asarray(getattr(noise.draw(noise.seed_words(0), 0, 0, 0, Draws(2**21, 2**21)), kind))
    eighths = (8 * (drawn if kind == "uniform" else stats.norm.cdf(drawn))).astype(int).clip(max=7).reshape(-1, 4)
    assert stats.chisquare(np.bincount(eighths @ 8 ** np.arange(4), minlength=8**4)).pvalue > 1e-3


def test_a_longer_draw_begins_with_the_shorter():
    short, long = (noise.draw(noise.seed_words(0), 0, 0, 0, Draws(count, count)) for count in (7, 5000))
    np.testing.assert_array_equal(short.uniform, long.uniform[:7])
    np.testing.assert_allclose(short.normal, long.normal[:7], atol=1e-6)


def test_uniforms_never_reach_the_ends_and_resolve_small_chances():
    ends = np.asarray(noise.to_uniforms([jnp.array([0, 42, 43, 2**32 - 1], jnp.uint32)])[0])
    assert 0 < ends[0] < ends[1] < 1e-8 < ends[2] < ends[3] < 1


def test_lanes_draw_the_same_alone_batched_and_nested():
    seeds = noise.lane_seeds(2**32 - 300, 600)

    def draw(seed):
        return noise.draw(seed, 3, 5, 7, Draws(3, 2))

    batched, nested = jax.vmap(draw)(seeds), jax.vmap(jax.vmap(draw))(seeds.reshape(20, 30, 2))
    alone = draw(noise.seed_words(2**32 + 299))
    np.testing.assert_array_equal(batched.uniform[-1], alone.uniform)
    np.testing.assert_array_equal(nested.uniform.reshape(600, 3), batched.uniform)
    np.testing.assert_allclose(batched.normal[-1], alone.normal, rtol=1e-5)


def test_every_index_changes_the_noise():
    seeds = [1, 1 + 2**32, 1 + 2**64, 1 + 2**100]
    cases = [(seed, 0, 0, 0) for seed in seeds] + [(1, 1, 0, 0), (1, 0, 1, 0), (1, 0, 0, 1)]
    drawn = {float(noise.draw(noise.seed_words(seed), *rest, Draws(1)).uniform[0]) for seed, *rest in cases}
    assert len(drawn) == len(cases)


@pytest.mark.parametrize("seed", [-1, 0.5, "7", None, float("nan")])
def test_bad_seeds(seed):
    with pytest.raises(ValueError, match="seed must be a whole number from 0"):
        noise.seed_words(seed)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32])
def test_bits_that_share_a_block_are_sent_in_place_and_flip_independently(dtype):
    bits = np.random.default_rng(0).integers(2, size=(2**18 + 5, 1)).astype(dtype)
    np.testing.assert_array_equal(channels.send("bsc(1, 0)", 0, bits), bits, strict=True)
    flips = np.asarray(channels.send("bsc(1, 0.5)", 0, bits)) != bits
    assert stats.chisquare(np.bincount(2 ** np.arange(4) @ flips[: 2**18].reshape(4, -1))).pvalue > 1e-3
