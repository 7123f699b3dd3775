import argparse

from effcom_baselines import methods
from effcom_baselines.arguments import claim_folder, game_of
from effcom_baselines.scoring import best_score, print_score
from effcom_baselines.terminal import progress_bar


def run(args: argparse.Namespace) -> None:
    game = game_of(args)
    methods.check(args.method, game, args.steps, args.seed)
    claim_folder(args.out, args.overwrite)
    with progress_bar(f"Training {args.method}") as progress:
        team = methods.train(args.method, game, args.steps, args.seed, progress)
    team.save(args.out, args.overwrite)
    print_score(game, args.method, best_score(game, team))
    print(f"Trained for {team.training['steps']:,} slots and saved in {args.out}")
