"""A learned team on disk: team.json and weights.npz. Loading one runs no code from it."""

import io
import json
import zipfile
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

import effcom
from effcom import checks, registry, symbols
from effcom.game import Game
from effcom.tasks.remote import OWN_SETTINGS, make_any
from effcom_agents import designs
from effcom_agents.coding.schemes import Scheme
from effcom_agents.learning.networks import Head, Network
from effcom_agents.learning.teams import LearnedTeam

FORMAT = 1
MANIFEST, WEIGHTS = "team.json", "weights.npz"
MAX_BYTES = 2**30


def describe(game: Game) -> dict[str, Any]:
    """A game as JSON values. If they are `complete`, `make_any(id, **settings)` makes it again."""
    channels = {name: repr(channel) for name, channel in game.channels.items()}
    recipe, own = game.task.recipe(), registry.game_settings(game)
    settings = (recipe or {}) | own | {"channel": channels if len(channels) != 1 else repr(game.channel)}
    return json.loads(_text({"id": game.id, "settings": settings, "complete": recipe is not None}))


def _text(value: Any) -> str:
    return json.dumps(value, indent=2, default=lambda array: np.asarray(array).tolist()) + "\n"


def refuse_overwrite(folder: Path, names: tuple[str, ...], remedy: str) -> None:
    if held := [name for name in names if (folder / name).exists()]:
        raise FileExistsError(f"{folder} already holds {', '.join(held)}: choose another folder, or {remedy}")


def write_files(folder: Path, contents: dict[str, bytes]) -> None:
    """All are written in full before any replaces an older one."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in contents.items():
        (folder / f".{name}.part").write_bytes(content)
    for name in contents:
        (folder / f".{name}.part").replace(folder / name)


def save(team: LearnedTeam, folder: str | PathLike[str], overwrite: bool = False) -> None:
    if not overwrite:
        refuse_overwrite(Path(folder), (MANIFEST, WEIGHTS), "pass overwrite=True")
    arrays: dict[str, Any] = {}
    scheme = None if team.scheme is None else team.scheme.settings()
    if scheme is not None:
        arrays |= {f"codebook/{index}": book for index, book in enumerate(scheme.pop("books"))}
        arrays |= {} if (points := scheme.pop("points")) is None else {"quantiser": points}
    for agent, network in team.networks.items():
        arrays[f"{agent}/log_std"] = network.log_std
        for index, (weights, biases) in enumerate(network.layers):
            arrays |= {f"{agent}/{index}/weights": weights, f"{agent}/{index}/biases": biases}
    np.savez(packed := io.BytesIO(), **arrays)
    manifest = {
        "format": FORMAT,
        "effcom": effcom.__version__,
        "game": describe(team.game),
        "training": team.training,
        "signatures": team.signatures,
        "networks": {a: {"layers": len(n.layers), "greedy": n.greedy} for a, n in team.networks.items()},
        "scheme": scheme,
        "weights_sha256": sha256(packed.getvalue()).hexdigest(),
    }
    write_files(Path(folder), {WEIGHTS: packed.getvalue(), MANIFEST: _text(manifest).encode()})


def load(folder: str | PathLike[str], game: Game | None = None) -> LearnedTeam:
    """The saved team. `game` must be its task, and is needed only where a file cannot name that."""
    path = Path(folder)
    if not (path / MANIFEST).is_file():
        raise FileNotFoundError(f"{path} holds no saved team: it has no {MANIFEST}")
    try:
        return _read(path, game)
    except (KeyError, TypeError, AttributeError, IndexError, json.JSONDecodeError, UnicodeError) as error:
        raise ValueError(f"{path / MANIFEST} is damaged: {type(error).__name__}: {error}") from None


def _read(path: Path, game: Game | None) -> LearnedTeam:
    manifest = json.loads((path / MANIFEST).read_bytes())
    if manifest["format"] != FORMAT:
        raise ValueError(f"{path} has format {manifest['format']!r}, and this effcom reads {FORMAT}: upgrade effcom")
    id, settings = manifest["game"]["id"], manifest["game"]["settings"]
    if game is not None and game.id != id:
        raise ValueError(f"the team in {path} was trained on {id}, not {game.id}")
    # A Gymnasium environment may do anything with its keywords, so a file alone never gives it any.
    plain = id in registry.TASKS or (id in gymnasium.registry and not settings.get("env") and game is None)
    if manifest["game"]["complete"] and plain:
        game = make_any(id, **_checked(id, settings))
    elif game is None:
        raise ValueError(f"{path} cannot make its task, {id}, by itself: import the task's module, or pass game=")
    else:
        game = registry.assemble(game.settings(), settings)
    arrays = _arrays(path / WEIGHTS, manifest["weights_sha256"])
    trained_on = designs.noiseless(game) if manifest["scheme"] else game
    networks = {}
    for agent, record in manifest["networks"].items():
        layers = [(arrays[f"{agent}/{i}/weights"], arrays[f"{agent}/{i}/biases"]) for i in range(record["layers"])]
        head = Head.of(trained_on.action_space(agent))
        needed = symbols.width(trained_on.observation_space(agent)), sum(head.sizes)
        if (len(layers[0][0]), len(layers[-1][1])) != needed:
            raise ValueError(f"the network of {agent!r} in {path} does not have {needed} inputs and outputs")
        networks[agent] = Network(layers, arrays[f"{agent}/log_std"], head, bool(record["greedy"]))
    team = LearnedTeam(game, networks, _scheme(manifest["scheme"], arrays), manifest["training"])
    if team.signatures != manifest["signatures"]:
        raise ValueError(f"the team in {path} is for {manifest['signatures']}, but its game has {team.signatures}")
    return team


def _checked(id: str, settings: dict[str, Any]) -> dict[str, Any]:
    if id not in registry.TASKS:
        checks.keywords(id, settings, [*OWN_SETTINGS, *registry.GAME_SETTINGS, "compiled", "env"])
    return settings


def _scheme(record: dict[str, Any] | None, arrays: dict[str, np.ndarray]) -> Scheme | None:
    if record is None:
        return None
    blocks = tuple(map(tuple, record["blocks"]))
    books = tuple(arrays[f"codebook/{index}"] for index in range(len(blocks)))
    record = record | {"blocks": blocks, "owners": tuple(record["owners"])}
    return Scheme(books, arrays.get("quantiser"), **record)


def _arrays(path: Path, digest: str) -> dict[str, np.ndarray]:
    too_large = ValueError(f"{path} is past the limit of {MAX_BYTES:,} bytes of weights")
    if path.stat().st_size > MAX_BYTES:
        raise too_large
    content = path.read_bytes()
    if sha256(content).hexdigest() != digest:
        raise ValueError(f"{path} is damaged, or does not belong to the {MANIFEST} beside it")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise too_large
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        return dict(arrays)
