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


# Apart, and at a lower priority, an hour's build never delays a marketer.
QUEUES = {"builds": Queue(concurrency=1, niceness=10), "expansions": Queue(concurrency=2, niceness=0)}

KINDS = {
    "load": Kind("builds", "audiences.universes.loading:load", right="load"),
    "build": Kind("builds", "audiences.universes.building:build", right="load"),
    "stage": Kind("builds", "audiences.jobs.fan_out:run_part", right="load"),
    "match": Kind("expansions", "audiences.seeds.tasks:match", right="view"),
    "rule": Kind("expansions", "audiences.seeds.tasks:apply_rule", right="view"),
    "rematch": Kind("expansions", "audiences.seeds.tasks:match_again", right="view"),
    "expand": Kind("expansions", "audiences.expansions.tasks:expand", right="view"),
    "group": Kind("expansions", "audiences.expansions.tasks:seed_from_group", right="view"),
    "refresh": Kind("expansions", "audiences.expansions.tasks:refresh", right="view"),
    "measure": Kind("expansions", "audiences.proof.tasks:measure", right="view"),
    "opt-out": Kind("expansions", "audiences.privacy.tasks:opt_out", right="load"),
    # It restarts the universe's other jobs, so it waits its turn rather than cut a build short.
    "forget": Kind("builds", "audiences.privacy.tasks:forget", right="load"),
    "train": Kind("builds", "audiences.ranking.tasks:train", right="load"),
    "rank": Kind("expansions", "audiences.ranking.tasks:rank", right="serve"),
    "backtest": Kind("expansions", "audiences.backtests.tasks:backtest", right="view"),
    "dated-backtest": Kind("builds", "audiences.backtests.tasks:backtest", right="view"),
}
