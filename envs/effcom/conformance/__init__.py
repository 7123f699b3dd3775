"""Checks that any task or channel must pass, for use in your own tests. Each raises AssertionError."""

from effcom.channels import Channel
from effcom.conformance.channel_checks import CHANNEL_CHECKS
from effcom.conformance.game_checks import GAME_CHECKS
from effcom.game import Game

__all__ = ["CHANNEL_CHECKS", "GAME_CHECKS", "check_channel", "check_game"]


def check_game(game: Game) -> None:
    """Give the game a short `max_steps`, so that episodes end often."""
    for check in GAME_CHECKS:
        check(game)


def check_channel(channel: Channel) -> None:
    for check in CHANNEL_CHECKS:
        check(channel)
