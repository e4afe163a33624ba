"""The job that builds a universe's user vectors."""

from audiences.jobs.attempt import Attempt
from audiences.models import Build, Folder, Universe, Version
from audiences.schedules.tasks import refresh_audiences
from workers.encoders import ENCODERS
from workers.settings import Settings
from workers.tables.schema import TABLES


def build(attempt: Attempt) -> None:
    universe = attempt.job.universe
    assert universe
    version, settings = universe.latest_version, Settings(**universe.settings)
    fused, blocks = make_vectors(attempt, version, settings, until=1)
    encoders = [
        {"name": name, "title": ENCODERS[name].title, "seconds": block.seconds, **block.summary}
        for name, block in blocks.items()
    ]
    with attempt.finishing() as job:
        made = Build.objects.create(
            version=version, job=job, settings=universe.settings, folder=fused, encoders=encoders
        )
        made.blocks.set(blocks.values())
        # A slow build of an older version must not replace a newer one.
        newer = Build.objects.filter(version__universe=universe, version__number__gt=version.number)
        Universe.objects.filter(pk=universe.pk).exclude(build__in=newer).update(build=made)
        job.result_url = universe.get_absolute_url()
        if job.arguments.get("scheduled"):
            refresh_audiences(universe)


def make_vectors(
    attempt: Attempt, version: Version, settings: Settings, until: float, before: str | None = None
) -> tuple[Folder, dict[str, Folder]]:
    """The fused vectors and each encoder's block. With `before`, a date, as the data stood on that day."""
    loaded = version.folder.summary["tables"]
    # A users table of ids alone describes nobody.
    digests = {name: table["digest"] for name, table in loaded.items() if name != "users" or len(table["columns"]) > 1}
    encoders = {name: encoder for name, encoder in ENCODERS.items() if digests.keys() & set(encoder.needs)}
    blocks = {}
    for number, (name, encoder) in enumerate(encoders.items(), 1):
        tables = [table for table in encoder.needs + encoder.also_reads if table in digests]
        chosen = settings.of_stage(name) | settings.of_stage("privacy")
        chosen |= {"event_weights": settings.event_weights} if "events" in tables else {}
        cut = before if any("timestamp" in TABLES[table].kinds for table in tables) else None
        blocks[name] = attempt.stage(
            f"Encoding {encoder.title.lower()}",
            "workers.encoders.run:run_encoder",
            until=until * number / (len(encoders) + 1),
            reuse=[name, [digests[table] for table in tables], chosen, cut],
            name=name,
            version=version.folder.path,
            tables=tables,
            settings=chosen,
            before=cut,
        )
    fused = attempt.stage(
        "Fusing user vectors",
        "workers.fusion.fuse:fuse",
        until=until,
        reuse=[version.folder.summary["members_digest"], [b.key for b in blocks.values()], settings.of_stage("fusion")],
        version=version.folder.path,
        blocks={name: block.path for name, block in blocks.items()},
        settings=settings.of_stage("fusion"),
    )
    return fused, blocks
