"""From what people type on the command line to games, lists and folders."""

import argparse
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import effcom
from effcom import registry, specs
from effcom_agents import storage

RESULT_FILES = ("results.csv", "summary.csv", "run.json", "comparison.png", "episode.gif", "teams")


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


def varied(game: effcom.Game, key: str, value: Any) -> effcom.Game:
    """The game with one setting changed, of the task or else of the channel."""
    of_channels = {name for channel in game.channels.values() for name in channel.setting_names()}
    if key in of_channels and key not in (*game.task.setting_names(), *registry.GAME_SETTINGS):
        return game.with_channel({name: c.replace(**{key: value}) for name, c in game.channels.items()})
    return registry.make_for_interface(game, {key: value}, sorted(of_channels))


def game_of(args: argparse.Namespace, defaults: Mapping[str, Any] | None = None) -> effcom.Game:
    pairs = [assignment(text, "--set") for text in args.set] + [("channel", args.channel)] * bool(args.channel)
    settings = {key: specs.literal(value) for key, value in pairs}
    if len(settings) < len(pairs):
        raise ValueError(f"a setting is given twice among {', '.join(key for key, _ in pairs)}")
    return effcom.make(args.id, **{**(defaults or {}), **settings})


def claim_folder(folder: Path, overwrite: bool) -> None:
    """Find out before any training that the results can be written, and will replace nothing unasked."""
    if not overwrite:
        storage.refuse_overwrite(folder, (*RESULT_FILES, storage.MANIFEST, storage.WEIGHTS), "pass --overwrite")
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"--out must be a folder, and {folder} is a file")
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
