"""From what people type on the command line to games, lists and folders."""

import argparse
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import effcom
from effcom import registry, specs
from effcom.tasks.remote import make_any
from effcom_agents import storage

RESULT_FILES = ("results.csv", "summary.csv", "run.json", "comparison.png", "episode.gif", "teams")
TRADEOFF_FILES = ("tradeoff.csv", "tradeoff.png")
PROTOCOL_FILE = "protocol.png"


def assignment(text: str, option: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip() and value.strip()):
        raise ValueError(f"{option} takes KEY=VALUE, got {text!r}")
    return key.strip(), value.strip()


def items(text: str) -> list[str]:
    """Split at the commas that are outside brackets."""
    found, depth = [""], 0
    for piece in re.split(r"([,()\[\]])", text):
        depth += (piece in ("(", "[")) - (piece in (")", "]"))
        if piece == "," and not depth:
            found.append("")
        else:
            found[-1] += piece
    return [item.strip() for item in found if item.strip()]


def varied(args: argparse.Namespace, game: effcom.Game, key: str, value: Any) -> effcom.Game:
    """The game with one setting changed: its own, or else a channel's, or else a Gymnasium environment's."""
    of_channels = {name for channel in game.channels.values() for name in channel.all_setting_names()}
    if key in (*game.task.setting_names(), *registry.GAME_SETTINGS):
        return registry.make_for_interface(game, {key: value}, ())
    if key in of_channels:
        having = {name: c for name, c in game.channels.items() if key in c.all_setting_names()}
        return game.with_channel(game.channels | {name: c.with_setting(key, value) for name, c in having.items()})
    if game.id in registry.TASKS:
        return registry.make_for_interface(game, {key: value}, sorted(of_channels))
    return make_any(args.id, **_settings(args) | {key: value})


def _settings(args: argparse.Namespace) -> dict[str, Any]:
    pairs = [assignment(text, "--set") for text in args.set] + [("channel", args.channel)] * bool(args.channel)
    settings = {key: specs.literal(value) for key, value in pairs}
    if len(settings) < len(pairs):
        raise ValueError(f"a setting is given twice among {', '.join(key for key, _ in pairs)}")
    return settings


def game_of(args: argparse.Namespace, defaults: Mapping[str, Any] | None = None) -> effcom.Game:
    return make_any(args.id, **{**(defaults or {}), **_settings(args)})


def game_and_team(args: argparse.Namespace) -> tuple[effcom.Game, Any]:
    """A saved team plays the game that it was trained on, but for what the arguments change."""
    game = game_of(args)
    if args.team is None or not registry.is_folder(args.team):
        return game, args.team
    team = storage.load(args.team, game)
    trained = storage.describe(team.game)["settings"]
    return game_of(args, {name: value for name, value in trained.items() if name != "env"}), team


def claim_folder(folder: Path, overwrite: bool) -> None:
    """Find out before any training that the results can be written, and will replace nothing unasked."""
    if not overwrite:
        storage.refuse_overwrite(
            folder, (*RESULT_FILES, *TRADEOFF_FILES, storage.MANIFEST, storage.WEIGHTS), "pass --overwrite"
        )
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"--out must be a folder, and {folder} is a file")
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
