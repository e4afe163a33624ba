"""The stage that blends the models on held-out time, ranks everyone, and reports as for any audience."""

import json
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from workers.expansion.backtest import average_precision
from workers.exports.members import write_ranking
from workers.intent import MODELS
from workers.intent.examples import Examples
from workers.manifest import Summary, read_manifest
from workers.matrices import Array
from workers.rankers.blending import blend_weights
from workers.rankers.metrics import sigmoid
from workers.reports.reach import HEADLINES, beats_chance, point_at, reach_curve
from workers.reports.report import EXPLAINED
from workers.tables.layout import counted


def predict(out: Path, version: Path, source: Path, models: dict[str, Path]) -> Summary:
    examples = Examples.load(source)
    about = read_manifest(source)
    members = pl.read_parquet(version / "members.parquet")
    held_out, final = (
        {name: np.load(folder / f"{file}.npy") for name, folder in models.items()} for file in ("held_out", "final")
    )
    judged, habits = examples.back == examples.days, pl.read_parquet(source / "habits.parquet")
    users, acted, tiebreak = examples.user[judged], examples.acted[judged], members["tiebreak"].to_numpy()

    def blend(logits: dict[str, Array], rows: Array) -> tuple[dict[str, float], Array]:
        weights = blend_weights({name: found[rows] for name, found in held_out.items()}, acted[rows])
        return weights, sum(weight * logits[name] for name, weight in weights.items())  # type: ignore[return-value]

    # Each half is scored by weights that were fitted on the other, or choosing would flatter the result.
    half = users % 2 == 0
    then = pl.DataFrame({"user": users}).join(
        habits.filter(back=examples.days), on="user", how="left", maintain_order="left"
    )
    rivals = {
        "This prediction": np.where(half, blend(held_out, ~half)[1], blend(held_out, half)[1]),
        **({MODELS[name]: logits for name, logits in held_out.items()} if len(models) > 1 else {}),
        "Recency alone": -then["recency"].fill_null(10**6).to_numpy(),
        "Frequency alone": then["frequency"].fill_null(0).to_numpy().astype(int),
    }
    results = {title: acted[np.lexsort((tiebreak[users], -scores))] for title, scores in rivals.items()}

    (weights, logits), known = blend(final, np.ones(len(users), bool)), examples.user[examples.back == 0]
    chances = np.full(members.height, -1, np.float32)
    chances[known] = sigmoid(logits).round(6)
    order = np.lexsort((tiebreak, -chances))
    write_ranking(out, members["key"].to_numpy()[order], chances[order].clip(0))

    first = pl.DataFrame({"user": order[:EXPLAINED]}).join(
        habits.filter(back=0), on="user", how="left", maintain_order="left"
    )
    reasons = {int(members["key"][row["user"]]): _reasons(row, about) for row in first.to_dicts()}
    report = {**_report(results, len(known) / members.height, about), "scorers": weights, "reasons": reasons}
    (out / "report.json").write_text(json.dumps(report, allow_nan=False))
    return {"verdict": report["verdict"], "actors": report["held_out"]}


def _reasons(habit: Summary, about: Summary) -> list[str]:
    event = about["event"].replace("_", " ")
    if habit["recency"] is None:
        return [f"no {event} yet"]
    last = date.fromisoformat(about["end"]) - timedelta(days=habit["recency"])
    window = max(120, 4 * about["days"])
    return [
        f"last {event} around {last.day} {last:%b %Y}",
        f"on {counted(habit['frequency'], 'day')} of the last {window}",
    ]


def _report(results: dict[str, Array], known_share: float, about: Summary) -> Summary:
    """`results` say, for each place in each way of ranking, whether that user went on to act."""
    rows: list[Summary] = [
        {
            "title": title,
            "precision_at": {
                name: float(hits[: max(1, round(share * len(hits)))].mean()) for name, share in HEADLINES.items()
            },
            "average_precision": average_precision(hits),
        }
        for title, hits in results.items()
    ]
    hits = next(iter(results.values()))
    found_at, usual, top = (np.flatnonzero(hits) + 0.5) / len(hits), float(hits.mean()), rows[0]["precision_at"]["10%"]
    # Users with no events rank last, so the known ones fill only the top of the whole list.
    curve = reach_curve(found_at * known_share)
    verdict = "none" if not beats_chance(found_at) else "strong" if top >= min(3 * usual, (1 + usual) / 2) else "weak"
    advice = []
    rival = max(rows[-2:], key=lambda row: row["average_precision"])
    if rival["average_precision"] >= rows[0]["average_precision"]:
        advice.append(f"{rival['title']} did as well as this prediction. More kinds of event, such as views, may help.")
    if verdict == "weak":
        advice.append(
            "Keep the audience small: the lift is highest at the top. Fewer days are often easier to foretell."
        )
    if verdict == "none":
        advice.append("It did no better than chance. Do not spend money on it; try another event or more days.")
    return {
        "verdict": verdict,
        "explanation": f"We made the same prediction as of {about['held_out_from']}. In the {about['days']:,} days "
        f"that followed, {top:.0%} of its top 10% did “{about['event']}”, against {usual:.0%} of all known users.",
        "advice": advice,
        "held_out": len(found_at),
        "recall_at": {name: point_at(curve, share)["recall"] for name, share in HEADLINES.items()},
        "curve": curve,
        "prediction": {
            **{name: about[name] for name in ("event", "days", "end", "held_out_from")},
            "usual": usual,
            "results": rows,
        },
        **{name: [] for name in ("give_aways", "contributions", "traits", "groups")},
    }
