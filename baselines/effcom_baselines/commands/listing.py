import argparse
from typing import Any

from effcom import channels, registry
from effcom_baselines.methods import METHODS
from effcom_baselines.reference import paragraphs
from effcom_baselines.terminal import print_table


def _summary(entry_point: Any) -> str:
    return paragraphs(registry.load(entry_point))[0].replace("`", "")


def run(args: argparse.Namespace) -> None:
    print_table(("task", ""), [(id, _summary(entry.task)) for id, entry in registry.TASKS.items()])
    kinds = [(f"{name}({', '.join(kind.setting_names())})", _summary(kind)) for name, kind in channels.KINDS.items()]
    print_table(("channel", ""), kinds)
    print_table(("team", ""), [(name, _summary(builder)) for name, builder in registry.TEAMS.items()])
    print_table(("method", ""), [(name, method.summary) for name, method in METHODS.items()])
