import argparse
import json

import effcom
from effcom import registry
from effcom_agents import storage
from effcom_baselines.arguments import game_of
from effcom_baselines.scoring import print_score
from effcom_baselines.terminal import progress_bar


def run(args: argparse.Namespace) -> None:
    game, team = game_of(args), args.team
    if registry.is_folder(team):
        # A saved team is scored on the game that it was trained on, but for what the arguments change.
        team = storage.load(team, game)
        trained = storage.describe(team.game)["settings"]
        game = game_of(args, {name: value for name, value in trained.items() if name != "env"})
    with progress_bar("Scoring") as progress:
        score = effcom.evaluate(game, team, args.episodes, args.seed, args.exact, progress)
    if args.json:
        played = storage.describe(registry.game_for(game, team))
        print(json.dumps(score | {"game": played, "team": args.team, "effcom": effcom.__version__}))
    else:
        print_score(game, args.team, score)
