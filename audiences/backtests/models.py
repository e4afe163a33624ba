"""A backtest's stored results."""

from django.db import models

from audiences.seeds.models import Seed
from audiences.universes.models import TeamWork
from workers.core.manifest import Summary

TITLES = {"blend": "Blend", "cosine": "Simple likeness", "active": "The most active people", "chance": "Chance"}


class Backtest(TeamWork):
    seed = models.ForeignKey(Seed, models.SET_NULL, null=True, blank=True, related_name="backtests")

    @property
    def is_stale(self) -> bool:
        return self.seed is not None and self.seed.corrected_since(self.created_at)

    def results(self) -> list[Summary]:
        found = self.folder.summary["results"]
        return [{"name": name, "title": title, **found[name]} for name, title in TITLES.items() if name in found]

    def what_was_hidden(self) -> str:
        """How the test was set up, in words for its page and the command."""
        test = self.folder.summary
        who = f"who joined the seed on or after {test['after']}" if test["by_date"] else "of the seed, chosen at random"
        sentences = [
            f"Hidden among {test['ranked']:,} others: {test['hidden']:,} people {who}.",
            f"The other {test['kept']:,} were the seed.",
        ]
        if test["unknown"]:
            sentences.append(f"{test['unknown']:,} of the hidden have no data, and rank last.")
        if test["after"]:
            sentences.append(
                f"It learnt without events, posts and impressions from {test['after']} on;"
                " profiles and labels came only from a version that was loaded by then."
            )
            if not test["by_date"]:
                sentences.append("The seed's file has no clear date column to split it by.")
        return " ".join(sentences)
