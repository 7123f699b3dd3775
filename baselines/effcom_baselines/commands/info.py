import argparse
import inspect

import effcom
from effcom import metrics
from effcom_agents import storage
from effcom_baselines import codebook
from effcom_baselines.arguments import PROTOCOL_FILE, game_and_team
from effcom_baselines.reference import AGENT_COLUMNS, agent_rows
from effcom_baselines.terminal import print_table


def _capacity(channel: effcom.channels.Channel) -> str:
    try:
        return f"{channel.capacity():.4f} bits a use, {channel.capacity() * channel.uses:.4f} a slot"
    except effcom.Unsupported:
        return "not known"


def run(args: argparse.Namespace) -> None:
    game, team = game_and_team(args)
    if args.out and team is None:
        raise ValueError("--out draws a team's protocol, so it needs --team")
    if args.out and not args.overwrite:
        storage.refuse_overwrite(args.out, (PROTOCOL_FILE,), "pass --overwrite")
    exchanges = [] if team is None else [one for one in metrics.exchanges(game, team) if len(one.sent)]
    print(f"{game.id}\n\n{inspect.getdoc(game.task)}\n")
    print_table(
        ("setting", "value"), [(name, str(value)) for name, value in storage.describe(game)["settings"].items()]
    )
    links = [
        (link.name, ", ".join(link.senders), ", ".join(link.receivers), _capacity(game.channels[link.name]))
        for link in game.task.links
    ]
    print_table(("link", "from", "to", "capacity"), links)
    print_table(AGENT_COLUMNS, agent_rows(game))
    for exchange in exchanges:
        codebook.print_codebook(exchange)
    if args.out:
        storage.write_files(args.out, {PROTOCOL_FILE: codebook.protocol_plot(exchanges)})
        print(f"Wrote {PROTOCOL_FILE} in {args.out}")
