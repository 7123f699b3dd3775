"""The `effcom` command's arguments. Each subcommand's work is in `commands/`."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("effcom", description="Decision problems over noisy channels.")
    parser.add_argument("--version", action="version", version=f"effcom {version('effcom')}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, module: str, summary: str, on_game: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        sub.set_defaults(module=module)
        if on_game:
            sub.add_argument("id", metavar="ID", help="a task from `effcom list`, a Gymnasium id, or MODULE:ID")
            sub.add_argument("--channel", metavar="SPEC", help='such as "bsc(n=7, p=0.1)"')
            sub.add_argument(
                "--set",
                metavar="KEY=VALUE",
                nargs="+",
                action="extend",
                default=[],
                help="settings of the game",
            )
        return sub

    def writes(sub: argparse.ArgumentParser, required: bool = True) -> None:
        sub.add_argument("--out", metavar="FOLDER", type=Path, required=required)
        sub.add_argument("--overwrite", action="store_true", help="replace results that the folder holds")

    def trains(sub: argparse.ArgumentParser) -> None:
        writes(sub)
        sub.add_argument("--steps", metavar="N", type=count, help="slots of training (default: the method's)")

    command("list", "listing", "List the tasks, channels, teams and learning methods.", on_game=False)
    sub = command("info", "info", "Show a game's rules, settings and spaces, and a team's codebook.")
    sub.add_argument("--team", metavar="NAME_OR_FOLDER", help="list its words, and what they make listeners do")
    writes(sub, required=False)

    sub = command("eval", "score", "Score a team.")
    sub.add_argument("--team", metavar="NAME_OR_FOLDER", required=True)
    sub.add_argument("--episodes", metavar="N", type=count, help="default: 10,000, or 200 outside JAX")
    sub.add_argument("--seed", metavar="N", type=int, default=0)
    sub.add_argument("--exact", action="store_true", help="solve a finite game instead of sampling it")
    sub.add_argument("--json", action="store_true", help="print one JSON object")

    sub = command("train", "train", "Train a team and save it.")
    sub.add_argument("--method", metavar="NAME", required=True, help='such as "joint-ppo(entropy=0.1)"')
    sub.add_argument("--seed", metavar="N", type=int, default=0)
    trains(sub)

    sub = command("compare", "compare", "Compare learners with the ladder of reference teams.")
    sub.add_argument("--sweep", metavar="KEY=A,B,...", required=True, help="a setting of the channel or the task")
    sub.add_argument(
        "--methods",
        metavar="A,B",
        default="joint-ppo,separate-ppo",
        help="learners or further teams; `none` for the ladder alone (default: %(default)s)",
    )
    sub.add_argument("--train-at", metavar="A,B", help="the swept values at which to train (default: all)")
    sub.add_argument("--seeds", metavar="N", type=count, default=3, help="train with seeds 0 to N-1 (default: 3)")
    sub.add_argument("--episodes", metavar="N", type=count, help="where a score is not exact")
    sub.add_argument("--jobs", metavar="N", type=count, help="worker processes (default: one for each core)")
    trains(sub)

    sub = command("tradeoff", "tradeoff", "Draw a tracking task's cost against its send rate, for every team.")
    sub.add_argument("--rates", metavar="A,B", default="0.05,0.1,0.2,0.35,0.5,1", help="default: %(default)s")
    sub.add_argument("--teams", metavar="A,B", default="", help="further teams, such as saved folders")
    sub.add_argument("--episodes", metavar="N", type=count, default=1000, help="default: %(default)s")
    writes(sub)

    sub = command("bench", "bench", "Time effcom beside its peers.", on_game=False)
    sub.add_argument("--only", metavar="A,B", help="the paths to time (default: all)")
    sub.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def count(text: str) -> int:
    """A whole number, also as 1e6 or 1_000_000."""
    if not float(text).is_integer():
        raise ValueError(text)
    return int(float(text))


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        return importlib.import_module(f"effcom_baselines.commands.{args.module}").run(args) or 0
    except (ValueError, TypeError, OSError, ModuleNotFoundError) as error:
        print(f"effcom: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("effcom: interrupted", file=sys.stderr)
        return 130
