"""The stage that applies an uploaded list of opt-outs, or takes them back."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from workers.manifest import Summary
from workers.reading.consent import OPT_OUT
from workers.reading.contacts import parse_emails
from workers.seeds.columns import KINDS
from workers.seeds.matching import match_list
from workers.tables.identity import Identity, extend_identity
from workers.tables.refusals import entries, now


def apply_opt_outs(out: Path, file: Path, identity: Path, reverse: bool) -> Summary:
    match = match_list(out, file, identity, at_least=None)
    known = Identity.read(identity)
    listed = pl.col("key").is_in(pl.read_parquet(out / "people.parquet")["key"].implode())
    people, strangers = known.people, pl.Series(dtype=pl.String)
    if not reverse:
        # Someone who is not a user yet must not arrive as a contactable one.
        unmatched = pl.read_parquet(out / "unmatched" / "rows.parquet")
        columns = [parse_emails(unmatched[c["name"]]) for c in match["columns"] if c["role"] in KINDS]
        strangers = pl.concat([strangers, *columns]).drop_nulls().unique()
        strangers = strangers.filter(~known.is_forgotten(strangers))
        people = extend_identity(known, strangers, [], partial=True)
        listed |= pl.col("user_id").is_in(strangers.implode())
    listed = pl.when(pl.col("email").is_null()).then(listed).otherwise(listed.any().over("email"))
    changed = people.with_columns(
        pl.when(listed).then(not reverse).otherwise(name).alias(name) for name in ("opt_out", "blocked")
    )
    if reverse:
        opted_in = entries(people.filter(listed)["key"], OPT_OUT, "agreed", now())
        known = replace(known, ledger=pl.concat([known.ledger, opted_in]))
    known.write(out / "identity", changed)
    return {"matched": match["matched"], "unmatched": match["unmatched"], "remembered": len(strangers)}
