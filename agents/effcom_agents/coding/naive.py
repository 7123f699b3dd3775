"""Schemes that need no search: that of the default agent, and the one without protection."""

from collections.abc import Mapping

import numpy as np
from gymnasium import spaces

from effcom import symbols
from effcom.game import Game
from effcom.teams import Policy
from effcom_agents.coding import codebooks, schemes, search
from effcom_agents.coding.plain import coded_link, on_perfect_channel
from effcom_agents.coding.schemes import Scheme

_AMPLITUDES = 63  # odd, so that zero is one; two such reals fit one block
_MOST_BITS = 8  # for each entry
_SPAN = 3.0
_DEVIATIONS = 4


def needs_samples(game: Game) -> bool:
    """Whether the range or the power of a real payload can only be set by watching a sender."""
    payload = on_perfect_channel(game).task.payload(coded_link(game))
    if not isinstance(payload, spaces.Box) or schemes.is_direct(game.channel, payload):
        return False
    return "average-power" in game.channel.traits or not symbols.bounded(payload).all()


def scheme(
    game: Game, policies: Mapping[str, Policy], protect: bool, levels: int | None = None, span: float | None = None
) -> Scheme:
    """The action under the best code, or as plain digits. Reals get a uniform quantiser.

    Where a real has no bounds, it spans `span` either side of zero, or what the sender in `policies` needs.
    """
    channel, link = game.channel, coded_link(game)
    payload, code = on_perfect_channel(game).task.payload(link), "best" if protect else "uncoded"
    if schemes.is_direct(channel, payload):
        found = Scheme()
    elif not isinstance(payload, spaces.Box):
        found = schemes.for_digits(channel, symbols.radices(payload), code)
    else:
        box = symbols.feature_space(payload)
        reach = np.full(box.shape, span or _SPAN)
        if span is None and policies and needs_samples(game):
            sent = search.sampled_payloads(game, policies, "action")[1]
            reach = _DEVIATIONS * np.sqrt((sent**2).mean(0))
        wide = ~symbols.bounded(box) | (span is not None)
        low, high = (
            np.where(wide, sign * reach, bound).clip(box.low, box.high)
            for sign, bound in ((-1, box.low), (1, box.high))
        )
        points = np.linspace(low, high, levels or _levels(game, len(low), protect), axis=1)
        found = schemes.for_points(channel, list(points), "pam" if codebooks.is_real(channel) else code)
    found = found.replace(sends="action", on_loss="idle" if isinstance(payload, spaces.Box) else "guess")
    return search.powered(game, policies, found, 16)[0] if policies and "average-power" in channel.traits else found


def _levels(game: Game, entries: int, protect: bool) -> int:
    """Amplitudes keep their order, so many levels do no harm. Bits get a code of rate one half if there is room."""
    channel = game.channel
    if codebooks.is_real(channel):
        sharing = -(-entries // (schemes.data_uses(channel) * codebooks.per_use(channel)))
        return max(2, int(_AMPLITUDES ** (1 / sharing)))
    bits = schemes.most_bits(channel) / entries
    return 2 ** int(np.clip(bits / 2 if protect and bits >= 4 else bits, 1, _MOST_BITS))
