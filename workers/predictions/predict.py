"""The stage that blends the models on held-out time, ranks everyone, and reports as for any audience."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from workers.clicks.blending import blend_weights
from workers.core.manifest import Summary, read_manifest
from workers.core.matrices import Array
from workers.core.metrics import sigmoid
from workers.core.reach import HEADLINES, Reach, average_precision, verdict_of
from workers.exports.members import write_ranking
from workers.exports.worth import copy_worth
from workers.predictions import MODELS
from workers.predictions.examples import Examples
from workers.predictions.listing import Candidates
from workers.predictions.stages import PREDICT, PredictInput, PredictResult
from workers.reading.layout import counted, spelt_date


@PREDICT.implement
def predict(out: Path, given: PredictInput) -> PredictResult:
    examples = Examples.load(given.examples)
    about = read_manifest(given.examples)
    candidates = Candidates.read(given.version, given.listed)
    held_out, final = (
        {name: np.load(folder / f"{file}.npy") for name, folder in given.models.items()}
        for file in ("held_out", "final")
    )
    judged = examples.back == examples.days
    habits = pl.read_parquet(given.examples / "habits.parquet")
    users = examples.user[judged]
    acted = examples.acted[judged]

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
        **({MODELS[name]: logits for name, logits in held_out.items()} if len(given.models) > 1 else {}),
        "Recency alone": -then["recency"].fill_null(10**6).to_numpy(),
        "Frequency alone": then["frequency"].fill_null(0).to_numpy().astype(int),
    }
    results = {title: acted[candidates.order(scores, users)] for title, scores in rivals.items()}

    weights, logits = blend(final, np.ones(len(users), bool))
    known = examples.user[examples.back == 0]
    chances = np.full(len(candidates.keys), -1, np.float32)
    chances[known] = sigmoid(logits).round(6)
    order = candidates.order(chances)
    listed = order[candidates.eligible[order]]
    write_ranking(out, candidates.keys[listed], chances[listed].clip(0))

    first = pl.DataFrame({"user": candidates.explained(listed)}).join(
        habits.filter(back=0), on="user", how="left", maintain_order="left"
    )
    reasons = {int(candidates.keys[row["user"]]): _reasons(row, about) for row in first.to_dicts()}
    report = _report(results, len(known) / len(chances), candidates.eligible[order], about)
    worth = copy_worth(out, given.history, candidates.keys[listed])
    return candidates.finish(out, {**report, "scorers": weights, "reasons": reasons}, worth)


def _reasons(habit: Summary, about: Summary) -> list[str]:
    event = about["event"].replace("_", " ")
    if habit["recency"] is None:
        return [f"no {event} yet"]
    last = date.fromisoformat(about["end"]) - timedelta(days=habit["recency"])
    window = max(120, 4 * about["days"])
    return [
        f"last {event} on {spelt_date(last)}",
        f"on {counted(habit['frequency'], 'day')} of the last {window}",
    ]


def _report(results: dict[str, Array], known_share: float, is_eligible: Array, about: Summary) -> Summary:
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
    usual = float(hits.mean())
    top = rows[0]["precision_at"]["10%"]
    plain = Reach.in_list(hits)
    # Users with no events rank last, so the known ones fill only the top of the whole list.
    reach = plain.with_strangers(1 - known_share, usual, about["strangers_rate"]).among(is_eligible)
    verdict = verdict_of(plain, reach, usual)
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
        f"that followed, {top:.0%} of its top 10% of known users did “{about['event']}”, "
        f"against {usual:.0%} of them all.",
        "advice": advice,
        "held_out": len(plain.places),
        "recall_at": reach.recall_at(),
        "curve": reach.curve(),
        "prediction": {
            **{name: about[name] for name in ("event", "days", "end", "held_out_from")},
            "usual": usual,
            "results": rows,
        },
    }
