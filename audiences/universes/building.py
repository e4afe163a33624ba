"""The job that builds a universe's user vectors."""

import math
from dataclasses import dataclass
from datetime import date

from django.db.models import Q

from audiences.jobs.attempt import Attempt
from audiences.jobs.fan_out import Stage, builders, side_by_side
from audiences.models import Build, Folder, Universe, Version
from audiences.schedules.tasks import refresh_audiences
from audiences.universes.history import history_of
from workers.encoders import ENCODERS
from workers.reading.schema import TABLES
from workers.settings import Settings

# Each shard costs a process, so it must hold work enough to be worth one.
POSTS_PER_SHARD, IMAGES_PER_SHARD, USERS_PER_SHARD = 500_000, 2000, 100_000
MAX_SHARDS = 64
PROFILES = {"users", "labels"}


@dataclass
class Vectors:
    fused: Folder
    blocks: dict[str, Folder]
    # What VGG16 saw, which the next build starts from.
    seen: list[Folder]


def build(attempt: Attempt) -> None:
    universe = attempt.job.universe
    assert universe
    version, settings = universe.latest_version, Settings(**universe.settings)
    vectors = make_vectors(attempt, version, settings, until=0.95)
    history = history_of(attempt, version, until=1)
    encoders = [
        {"name": name, "title": ENCODERS[name].title, "seconds": block.seconds, **block.summary}
        for name, block in vectors.blocks.items()
    ]
    with attempt.finishing() as job:
        made = Build.objects.create(
            version=version, job=job, settings=universe.settings, folder=vectors.fused, encoders=encoders
        )
        made.blocks.set([*vectors.blocks.values(), *vectors.seen, *filter(None, [history])])
        # A slow build of an older version must not replace a newer one.
        newer = universe.builds().filter(version__number__gt=version.number)
        Universe.objects.filter(pk=universe.pk).exclude(build__in=newer).update(build=made)
        job.result_url = universe.get_absolute_url()
        if job.arguments.get("scheduled"):
            refresh_audiences(universe, job)


def make_vectors(
    attempt: Attempt,
    version: Version,
    settings: Settings,
    until: float,
    before: str | None = None,
    profiles_before: date | None = None,
) -> Vectors:
    """With `before`, a moment, the tables that have times are cut there. `profiles_before` winds back the others."""
    encoding = _encoding(version, settings, before, profiles_before)
    sharded = {}
    if "images" in encoding:
        sharded["images"] = _seeing(attempt, version, settings.image_size)
    if "content" in encoding and not encoding["content"].earlier(attempt):
        sharded["content"] = _shards("Reading posts", "split_posts", version, "posts", POSTS_PER_SHARD)
    share = 0.5 if "images" in sharded else 0.05
    done = iter(side_by_side(attempt, [stage for stages in sharded.values() for stage in stages], until * share))
    shards = {name: [next(done) for _ in stages] for name, stages in sharded.items()}
    for name, folders in shards.items():
        encoding[name].arguments["shards"] = folders
    blocks = dict(zip(encoding, side_by_side(attempt, list(encoding.values()), until * 0.75), strict=True))
    return Vectors(_fuse(attempt, version, blocks, settings, until), blocks, shards.get("images", []))


def _encoding(
    version: Version, settings: Settings, before: str | None, profiles_before: date | None = None
) -> dict[str, Stage]:
    sources = _sources(version, profiles_before)
    loaded = {table: source.folder.summary["tables"][table] for table, source in sources.items()}
    stages = {}
    # A users table of ids alone describes nobody.
    digests = {name: table["digest"] for name, table in loaded.items() if name != "users" or len(table["columns"]) > 1}
    for name, encoder in ENCODERS.items():
        if digests.keys() & set(encoder.needs):
            tables = [table for table in encoder.needs + encoder.also_reads if table in digests]
            chosen = settings.of_stage(name) | settings.policy.as_settings()
            chosen |= {"event_weights": settings.event_weights} if "events" in tables else {}
            cut = before if any("timestamp" in TABLES[table].kinds for table in tables) else None
            stages[name] = Stage(
                f"Encoding {encoder.title.lower()}",
                "workers.encoders.run:run_encoder",
                [name, [digests[table] for table in tables], chosen, cut, settings.policy.cache_key()],
                {"name": name, "version": version.folder, "tables": tables, "settings": chosen, "before": cut},
            )
            if earlier := {table: sources[table].folder for table in tables if sources[table] != version}:
                stages[name].arguments["earlier"] = earlier
                stages[name].reuse.append(version.folder.summary["members_digest"])
    return stages


def _sources(version: Version, before: date | None) -> dict[str, Version]:
    """The version that each table is read from.

    A profile has no past of its own, so before a date it comes from a version that was loaded by then, or not at all.
    """
    tables = version.folder.summary["tables"]
    sources = dict.fromkeys(tables, version)
    if before:
        earlier = version.universe.version_before(before)
        for name in tables.keys() & PROFILES:
            if not any(column["name"] == "timestamp" for column in tables[name]["columns"]):
                del sources[name]
                if earlier and name in earlier.folder.summary["tables"]:
                    sources[name] = earlier
    return sources


def _shards(title: str, function: str, version: Version, table: str, rows: int, **settings: int) -> list[Stage]:
    loaded = version.folder.summary["tables"][table]
    count = min(MAX_SHARDS, max(1, math.ceil(loaded["rows"] / rows)))
    return [
        Stage(
            _numbered(title, shard, count),
            f"workers.encoders.shards:{function}",
            [loaded["digest"], shard, count, settings],
            {"version": version.folder, "shard": shard, "shards": count, **settings},
        )
        for shard in range(count)
    ]


def _numbered(title: str, shard: int, count: int) -> str:
    return f"{title}, {shard + 1} of {count}" if count > 1 else title


def _seeing(attempt: Attempt, version: Version, size: int) -> list[Stage]:
    ours = Q(block_of__version__universe=version.universe) | Q(used_by__universe=version.universe)
    earlier = attempt.hold(Folder.objects.filter(ours, summary__image_size=size))
    stages = _shards("Looking at images", "see_images", version, "images", IMAGES_PER_SHARD, size=size)
    for stage in stages:
        stage.arguments["earlier"] = earlier
    return stages


def _fuse(attempt: Attempt, version: Version, blocks: dict[str, Folder], settings: Settings, until: float) -> Folder:
    summary, chosen = version.folder.summary, settings.of_stage("fusion")
    reuse = [summary["members_digest"], [block.key for block in blocks.values()], chosen]
    inputs = {"version": version.folder, "blocks": blocks}
    whole = Stage("Fusing user vectors", "workers.fusion.fuse:fuse", reuse, {**inputs, "settings": chosen})
    count = min(builders(attempt), summary["users"] // USERS_PER_SHARD)
    if count < 2 or whole.earlier(attempt):
        return whole.run(attempt, until)
    fitted = attempt.stage("Training the layers", "workers.fusion.fuse:fit", until * 0.8, reuse, **whole.arguments)
    scoring = [
        Stage(
            _numbered("Scoring users", shard, count),
            "workers.fusion.fuse:score",
            [fitted.key, shard, count],
            {**whole.arguments, "fitted": fitted, "shard": shard, "shards": count},
        )
        for shard in range(count)
    ]
    scored = side_by_side(attempt, scoring, until * 0.95)
    # The same stage as on one worker, with most of its work done, so that either's result serves the other.
    return attempt.stage(whole.title, whole.function, until, reuse, fitted=fitted, scored=scored, **whole.arguments)
