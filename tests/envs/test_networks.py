import jax.numpy as jnp
import numpy as np
import pytest

from effcom.networks import Network


def hearing(network, agents="abcd"):
    return {link.name: "".join(link.receivers) for link in Network.of(network, agents).links}


@pytest.mark.parametrize(
    ("network", "expected"),
    [
        ("broadcast", {"a": "bcd", "b": "acd", "c": "abd", "d": "abc"}),
        ("ring", {"a": "bd", "b": "ac", "c": "bd", "d": "ac"}),
        ("star", {"a": "bcd", "b": "a", "c": "a", "d": "a"}),
        ("star(hub=c)", {"a": "c", "b": "c", "c": "abd", "d": "c"}),
        ("shared", {"medium": "abcd"}),
        ({"a": ["c", "b"], "d": "a"}, {"a": "bc", "d": "a"}),
        ([("a", "b"), ["b", "a"]], {"a>b": "b", "b>a": "a"}),
    ],
)
def test_who_hears_whom(network, expected):
    assert hearing(network) == expected


def test_a_ring_of_two_has_one_link_each_way():
    assert hearing("ring", "ab") == {"a": "b", "b": "a"}


def test_gain_falls_with_distance_and_ends_at_the_radius():
    network = Network.of("range(radius=6, path_loss=2, near=2)", "abcd")
    positions = jnp.array([[0, 0], [1, 0], [3, 4], [0, 7.0]])
    np.testing.assert_allclose(network.gate(network.links[0], positions).gain, [[1], [4 / 25], [0]], rtol=1e-6)


@pytest.mark.parametrize(
    ("network", "agents", "cause"),
    [
        ({"a": ["e"]}, "abcd", "unknown agent 'e'"),
        ([("e", "a")], "abcd", "unknown agent 'e'"),
        ({"a": ["a"]}, "abcd", "other agents"),
        ([("a", "b")] * 2, "abcd", "twice"),
        ({}, "abcd", "1 to 4,?096"),
        ("rnig", "abcd", "ring"),
        ("ring(hub=a)", "abcd", "hub"),
        ("range(radius=-1)", "abcd", "radius"),
        (3, "abcd", "network is one of"),
        ("ring", list(map(str, range(129))), "2 to 128"),
        ("broadcast", list(map(str, range(65))), "1 to 4,?096"),
    ],
)
def test_a_bad_network_names_its_cause(network, agents, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        Network.of(network, agents)
