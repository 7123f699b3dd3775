import argparse
import inspect

import effcom
from effcom_agents.storage import describe
from effcom_baselines.arguments import game_of
from effcom_baselines.reference import AGENT_COLUMNS, agent_rows
from effcom_baselines.terminal import print_table


def _capacity(channel: effcom.channels.Channel) -> str:
    try:
        return f"{channel.capacity():.4f} bits a use, {channel.capacity() * channel.uses:.4f} a slot"
    except effcom.Unsupported:
        return "not known"


def run(args: argparse.Namespace) -> None:
    game = game_of(args)
    print(f"{game.id}\n\n{inspect.getdoc(game.task)}\n")
    print_table(("setting", "value"), [(name, str(value)) for name, value in describe(game)["settings"].items()])
    links = [
        (link.name, ", ".join(link.senders), ", ".join(link.receivers), _capacity(game.channels[link.name]))
        for link in game.task.links
    ]
    print_table(("link", "from", "to", "capacity"), links)
    print_table(AGENT_COLUMNS, agent_rows(game))
