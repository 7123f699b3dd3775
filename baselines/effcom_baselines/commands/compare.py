import argparse
import json
import sys
import time
from importlib.metadata import version

from effcom import checks, registry, specs
from effcom_agents import storage
from effcom_baselines import methods
from effcom_baselines.arguments import assignment, claim_folder, game_of, items, varied
from effcom_baselines.comparison import animation, figure, jobs, results, tables, workers
from effcom_baselines.scoring import default_episodes
from effcom_baselines.terminal import progress_bar

MAX_POINTS = 1000


def _plan(args: argparse.Namespace) -> jobs.Plan:
    """Every mistake that can be found is found here, before any work."""
    base = game_of(args)
    key, listed = assignment(args.sweep, "--sweep")
    values = list(dict.fromkeys(map(specs.literal, items(listed))))
    checks.integer("the number of swept values", len(values), 1, MAX_POINTS)
    games = {value: varied(args, base, key, value) for value in values}
    train_at = values if args.train_at is None else list(dict.fromkeys(map(specs.literal, items(args.train_at))))
    if strays := [value for value in train_at if value not in games]:
        raise ValueError(f"--train-at takes values from the sweep, {values}, got {strays}")
    teams, learners = list(dict.fromkeys([*base.task.ladder, base.task.floor])), []
    for name in dict.fromkeys([] if args.methods.lower() == "none" else items(args.methods)):
        if checks.choice("method", specs.parse(name).name, [*methods.METHODS, *registry.TEAMS]) in registry.TEAMS:
            registry.team_builder(base, name)
            teams += [name] * (name not in teams)
        else:
            learners.append(name)
            for value in train_at:
                methods.check(name, games[value], args.steps)
    seeds = checks.integer("--seeds", args.seeds, 1, 1000)
    episodes = checks.integer(
        "--episodes", default_episodes(base) if args.episodes is None else args.episodes, 2, 10**9
    )
    return jobs.Plan(key, games, teams, learners, train_at, seeds, args.steps, episodes, args.out)


def run(args: argparse.Namespace) -> int:
    started, plan = time.monotonic(), _plan(args)
    processes = None if args.jobs is None else checks.integer("--jobs", args.jobs, 1, 1024)
    claim_folder(args.out, args.overwrite)
    report = jobs.Report([], [], [])
    with progress_bar("Comparing") as progress:
        for part in workers.run(plan.jobs(), processes, progress):
            report = jobs.Report(
                report.runs + part.runs, report.left_out + part.left_out, report.failures + part.failures
            )
            storage.write_files(args.out, {"results.csv": results.per_seed_csv(plan, report.runs)})
    entries = results.summarise(plan, report.runs)
    tables.print_comparison(plan, entries)
    for note in dict.fromkeys(report.left_out):
        print(f"Left out: {note}")
    for note in report.failures:
        print(f"effcom: error: {note}", file=sys.stderr)
    files = {"summary.csv": results.summary_csv(plan, entries)}
    if entries:
        files["comparison.png"] = figure.draw(plan, entries)
        files |= animation.of_example(plan, report.runs)
    seconds = time.monotonic() - started
    record = {
        "format": results.FORMAT,
        "arguments": {name: value for name, value in vars(args).items() if name not in ("module", "out")},
        "games": [storage.describe(game) for game in plan.games.values()],
        "left_out": list(dict.fromkeys(report.left_out)),
        "failures": report.failures,
        "versions": {name: version(name) for name in ("effcom", "jax", "numpy", "optax")},
        "seconds": round(seconds, 1),
    }
    storage.write_files(args.out, files | {"run.json": json.dumps(record, indent=2).encode()})
    print(f"Wrote results.csv, {', '.join(files)} and run.json in {args.out}, after {seconds:.0f} s")
    return 1 if report.failures else 0
