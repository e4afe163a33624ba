"""The kinds of job, and the queues that carry them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Queue:
    concurrency: int
    niceness: int


@dataclass(frozen=True)
class Kind:
    queue: str
    # Called with the Attempt; named, not imported, so that pages never load what jobs need.
    handler: str
    right: str
    # The universe's page on which to put right what the job refused, unless that is its seed's or audience's.
    page: str = ""


# Apart, and at a lower priority, an hour's build never delays a marketer.
QUEUES = {"builds": Queue(concurrency=1, niceness=10), "expansions": Queue(concurrency=2, niceness=0)}

KINDS = {
    "load": Kind("builds", "audiences.universes.loading:load", right="load", page="load-universe"),
    "build": Kind("builds", "audiences.universes.building:build", right="load", page="universe"),
    "stage": Kind("builds", "audiences.jobs.fan_out:run_part", right="load"),
    "match": Kind("expansions", "audiences.seeds.tasks:match", right="view"),
    "rule": Kind("expansions", "audiences.seeds.tasks:apply_rule", right="view"),
    "rematch": Kind("expansions", "audiences.seeds.tasks:match_again", right="view"),
    "expand": Kind("expansions", "audiences.expansions.tasks:expand", right="view"),
    "group": Kind("expansions", "audiences.expansions.tasks:seed_from_group", right="view"),
    "refresh": Kind("expansions", "audiences.expansions.tasks:refresh", right="view"),
    "measure": Kind("expansions", "audiences.proof.tasks:measure", right="view"),
    "opt-out": Kind("expansions", "audiences.privacy.tasks:opt_out", right="load", page="privacy"),
    # It restarts the universe's other jobs, so it waits its turn rather than cut a build short.
    "forget": Kind("builds", "audiences.privacy.tasks:forget", right="load", page="privacy"),
    "train": Kind("builds", "audiences.ranking.tasks:train", right="load", page="train-ranker"),
    "rank": Kind("expansions", "audiences.ranking.tasks:rank", right="serve"),
    "predict": Kind("builds", "audiences.predictions.tasks:predict", right="view", page="new-prediction"),
    "repredict": Kind("builds", "audiences.expansions.tasks:refresh", right="view"),
    "prepare": Kind("builds", "audiences.recommending.tasks:prepare", right="load", page="recommendations"),
    "recommend": Kind("builds", "audiences.recommending.tasks:recommend", right="serve"),
    "backtest": Kind("expansions", "audiences.backtests.tasks:backtest", right="view"),
    "dated-backtest": Kind("builds", "audiences.backtests.tasks:backtest", right="view"),
}
