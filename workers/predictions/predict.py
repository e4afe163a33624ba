"""The stage that blends the models on held-out time, ranks everyone, and reports as for any audience."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from workers.core.manifest import Summary, read_manifest
from workers.core.matrices import Array
from workers.core.metrics import sigmoid
from workers.core.reach import HEADLINES, RecallCurve, average_precision, verdict_of
from workers.core.stacking import blend_weights
from workers.core.wording import counted, format_date
from workers.exports.members import write_ranking
from workers.exports.worth import copy_worth
from workers.predictions import MODELS
from workers.predictions.examples import PredictionExamples, frequency_window
from workers.predictions.listing import EligibleUsers
from workers.predictions.stages import PREDICT, PredictInput, PredictResult
from workers.reading.events import PURCHASES


@PREDICT.implement
def predict(out: Path, given: PredictInput) -> PredictResult:
    examples = PredictionExamples.load(given.examples)
    about = read_manifest(given.examples)
    everyone = EligibleUsers.read(given.version, given.listed)
    held_out = {name: np.load(folder / "held_out.npy") for name, folder in given.models.items()}
    final = {name: np.load(folder / "final.npy") for name, folder in given.models.items()}
    habits = pl.read_parquet(given.examples / "habits.parquet")

    is_held_out = examples.back == examples.days
    users = examples.user[is_held_out]
    acted = examples.acted[is_held_out]
    rankings = _held_out_scores(held_out, users, acted, _habits_of(users, habits, back=examples.days))
    results = {title: acted[everyone.order(scores, users)] for title, scores in rankings.items()}

    weights = blend_weights(held_out, acted)
    known = examples.user[examples.back == 0]
    # Users with no history rank last.
    chances = np.full(len(everyone.keys), -1, np.float32)
    chances[known] = sigmoid(_weighted_sum(final, weights)).round(6)
    order = everyone.order(chances)
    listed = order[everyone.eligible[order]]
    write_ranking(out, everyone.keys[listed], chances[listed].clip(0))

    explained = _habits_of(everyone.explained(listed), habits, back=0)
    reasons = {int(everyone.keys[habit["user"]]): _reasons(habit, about) for habit in explained.to_dicts()}
    report = _report(results, len(known) / len(chances), everyone.eligible[order], about)
    worth = copy_worth(out, given.history, everyone.keys[listed])
    return everyone.finish(out, {**report, "scorers": weights, "reasons": reasons}, worth)


def _habits_of(users: Array, habits: pl.DataFrame, back: int) -> pl.DataFrame:
    """These users' recency and frequency at a cut-off, in their order. Null for those who had never acted."""
    return pl.DataFrame({"user": users}).join(habits.filter(back=back), on="user", how="left", maintain_order="left")


def _weighted_sum(logits: dict[str, Array], weights: dict[str, float]) -> Array:
    return np.sum([weight * logits[name] for name, weight in weights.items()], axis=0)


def _held_out_scores(logits: dict[str, Array], users: Array, acted: Array, habits: pl.DataFrame) -> dict[str, Array]:
    """By title, the scores of each way of ranking: the blend, each of its models, and last the two baselines."""

    def blend_fitted_on(rows: Array) -> Array:
        weights = blend_weights({name: of_model[rows] for name, of_model in logits.items()}, acted[rows])
        return _weighted_sum(logits, weights)

    # Each half is scored by weights that were fitted on the other, or choosing would flatter the result.
    is_even = users % 2 == 0
    scores = {"This prediction": np.where(is_even, blend_fitted_on(~is_even), blend_fitted_on(is_even))}
    if len(logits) > 1:
        scores |= {MODELS[name]: of_model for name, of_model in logits.items()}
    scores["Recency alone"] = -habits["recency"].fill_null(10**6).to_numpy()
    scores["Frequency alone"] = habits["frequency"].fill_null(0).to_numpy().astype(int)
    return scores


def _reasons(habit: Summary, about: Summary) -> list[str]:
    event = "order" if about["event"] in PURCHASES else about["event"].replace("_", " ")
    if habit["recency"] is None:
        return [f"no {event} yet"]
    last = date.fromisoformat(about["end"]) - timedelta(days=habit["recency"])
    window = counted(frequency_window(about["days"]), "day")
    did = "ordered" if about["event"] in PURCHASES else event
    lately = [f"{did} on {habit['frequency']:,} of the last {window}"] if habit["frequency"] else []
    return [f"last {event} on {format_date(last)}", *lately]


def _result_row(title: str, hits: Array) -> Summary:
    precision_at = {}
    for name, share in HEADLINES.items():
        top = max(1, round(share * len(hits)))
        precision_at[name] = float(hits[:top].mean())
    return {"title": title, "precision_at": precision_at, "average_precision": average_precision(hits)}


def _advice(rows: list[Summary], verdict: str) -> list[str]:
    advice = []
    baseline = max(rows[-2:], key=lambda row: row["average_precision"])
    if baseline["average_precision"] >= rows[0]["average_precision"]:
        advice.append(
            f"{baseline['title']} did as well as this prediction. More kinds of event, such as views, may help."
        )
    if verdict == "weak":
        advice.append(
            "Keep the audience small: the lift is highest at the top. Fewer days are often easier to predict."
        )
    if verdict == "none":
        advice.append("It did no better than chance. Do not spend money on it; try another event or more days.")
    return advice


def _report(results: dict[str, Array], known_share: float, is_eligible: Array, about: Summary) -> Summary:
    """`results` say, for each place in each way of ranking, whether that user went on to act."""
    rows = [_result_row(title, hits) for title, hits in results.items()]
    hits = results["This prediction"]
    usual = float(hits.mean())
    top = rows[0]["precision_at"]["10%"]
    plain = RecallCurve.in_list(hits)
    # Users with no events rank last, so the known ones fill only the top of the whole list.
    reach = plain.with_strangers(1 - known_share, usual, about["strangers_rate"]).among(is_eligible)
    verdict = verdict_of(plain, reach, usual)
    act = "buy" if about["event"] in PURCHASES else f"do “{about['event']}”"
    return {
        "verdict": verdict,
        "explanation": f"We made the same prediction as of {about['held_out_from']}. In the {about['days']:,} days "
        f"that followed, {top:.0%} of its top 10% went on to {act}, "
        f"against {usual:.0%} of everyone with a history.",
        "advice": _advice(rows, verdict),
        "held_out": len(plain.places),
        "recall_at": reach.recall_at(),
        "curve": reach.curve(),
        "prediction": {
            **{name: about[name] for name in ("event", "days", "end", "held_out_from")},
            "usual": usual,
            "results": rows,
        },
    }
