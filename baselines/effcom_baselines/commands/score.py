import argparse
import json

import effcom
from effcom import registry
from effcom_agents import storage
from effcom_baselines.arguments import game_and_team
from effcom_baselines.scoring import print_score
from effcom_baselines.terminal import progress_bar


def run(args: argparse.Namespace) -> None:
    game, team = game_and_team(args)
    with progress_bar("Scoring") as progress:
        score = effcom.evaluate(game, team, args.episodes, args.seed, args.exact, progress)
    if args.json:
        played = storage.describe(registry.game_for(game, team))
        print(json.dumps(score | {"game": played, "team": args.team, "effcom": effcom.__version__}))
    else:
        print_score(game, args.team, score)
