"""The jobs that prepare a universe's recommender, and that recommend to a file of users."""

from typing import Any

from django.utils import timezone

from audiences.jobs.attempt import Attempt
from audiences.models import Folder, Ranker, Recommender, Universe
from audiences.ranking import logs
from audiences.ranking.tasks import feature_options, hand_back, ranker_named, vectors_before
from audiences.seeds.tasks import match_file
from workers.manifest import read_manifest

EVENTS_RANKER = "events"


def prepare(attempt: Attempt) -> None:
    universe, options = attempt.job.universe, attempt.job.arguments["options"]
    assert universe
    number, folder = universe.latest_version.number, _trained(attempt, universe, options, until=1)
    with attempt.finishing() as job:
        job.result_url = _save(universe, folder, options, number).get_absolute_url()


def _save(universe: Universe, folder: Folder, options: dict[str, Any], version_number: int) -> Recommender:
    fields = {"folder": folder, "options": options, "version_number": version_number}
    if not Recommender.objects.filter(universe=universe, folder=folder).exists():
        fields["trained_at"] = timezone.now()
    return Recommender.objects.update_or_create(fields, universe=universe)[0]


def _trained(attempt: Attempt, universe: Universe, chosen: dict[str, Any], until: float) -> Folder:
    version, function = universe.latest_version, "workers.recommend.train:train_recommender"
    inputs: dict[str, Any] = {"version": version.folder, "options": feature_options(universe)}
    teacher = Ranker.promoted(universe) if chosen["click_ranker"] and chosen["teacher"] == "ranker" else None
    reuse = [version.folder.key, universe.settings, chosen["repeats"], chosen["teacher"], teacher and teacher.pk]
    reuse.append(universe.policy.cache_key())
    if earlier := attempt.earlier(function, reuse):
        return earlier
    split = read_manifest(
        attempt.compute("Checking the events", "workers.recommend.split:find_split", 0.02, True, **inputs)
    )
    inputs["earlier"] = vectors_before(attempt, version, split["split"], 0.2 * until)
    inputs["build"] = vectors_before(attempt, version, None, 0.4 * until)
    inputs |= {"repeats": chosen["repeats"], "teacher": chosen["teacher"], "ranker": teacher and teacher.folder}
    return attempt.stage("Training the recommender", function, until, reuse, **inputs)


def recommend(attempt: Attempt) -> None:
    universe, chosen = attempt.job.universe, attempt.job.arguments
    assert universe
    options, model, version = chosen["options"], chosen["model"], universe.latest_version
    ranker = Ranker.promoted(universe) if options["click_ranker"] else None
    ranker = ranker if not model else None if model == EVENTS_RANKER else ranker_named(universe, model)
    # The file is read first, so that a wrong one is refused before minutes of training.
    people = match_file(attempt, "users", until=0.01)
    folder = _trained(attempt, universe, options, until=0.8)
    if chosen["keep"]:
        with attempt.fenced():
            _save(universe, folder, options, version.number)
    inputs: dict[str, Any] = {
        "recommender": folder,
        "version": version.folder,
        "identity": universe.identity,
        "ranker": ranker and ranker.folder,
        "people": people,
        "live": logs.hand_over(universe, attempt.scratch / "live"),
        "top": chosen["top"],
        "without": options["without"],
        "policy": universe.policy.as_settings(),
    }
    hand_back(attempt, attempt.compute("Recommending", "workers.recommend.lists:recommend_to_file", 1, **inputs))
