"""The jobs that load and build a universe."""

from pathlib import Path

from audiences.jobs.attempt import Attempt
from audiences.jobs.submit import submit
from audiences.models import Build, Folder, Grant, Job, Universe, Version
from workers.encoders import ENCODERS
from workers.errors import BadInput
from workers.settings import Settings
from workers.tables.schema import TABLES


class Overtaken(Exception):
    """Another job rewrote the identity table while this one was reading it."""


def load(attempt: Attempt) -> None:
    job = attempt.job
    source = (
        attempt.file("tables") or attempt.compute("Making up a shop", "workers.demo.shop:write_shop", 0.3) / "tables"
    )
    while True:
        try:
            return _load_once(attempt, source)
        except Overtaken:
            attempt.log("Another load finished first, so this one starts again")
            job.refresh_from_db(fields=["universe"])


def _load_once(attempt: Attempt, source: Path) -> None:
    job, known = attempt.job, attempt.job.universe
    if known and known.jobs.filter(kind="load", status=Job.Status.DONE, pk__gt=job.pk).exists():
        raise BadInput("A later upload has been loaded in the meantime, and this older one must not replace it.")
    out = attempt.compute(
        "Reading tables",
        "workers.tables.load:load_universe",
        until=0.95,
        light=True,
        source=source,
        identity=known.identity.path if known else None,
        keep_from=known.latest_version.folder.path if known and job.arguments.get("keep_others") else None,
        spelling=job.arguments.get("spelling", {}),
    )
    identity, tables = attempt.store(out / "identity"), attempt.store(out)
    with attempt.finishing():
        if known and not Universe.objects.filter(pk=known.pk, identity=known.identity).update(identity=identity):
            raise Overtaken
        universe = job.universe = known or _create_universe(job, identity)
        Version.objects.create(universe=universe, number=known.latest_version.number + 1 if known else 1, folder=tables)
        job.result_url = universe.get_absolute_url()
        if job.arguments.get("then_build"):
            submit("build", f"Build {universe}", job.account, universe)


def _create_universe(job: Job, identity: Folder) -> Universe:
    name, is_demo = job.arguments["name"], job.arguments.get("demo", False)
    universe, created = Universe.objects.get_or_create({"identity": identity, "is_demo": is_demo}, name=name)
    if not created:
        raise BadInput(f"Another universe was named “{name}” in the meantime. Choose another name.")
    if job.team and job.team.can_add_universes:
        Grant.objects.create(team=job.team, universe=universe, **dict.fromkeys(Grant.RIGHTS, True))
    return universe


def build(attempt: Attempt) -> None:
    universe = attempt.job.universe
    assert universe
    version, settings = universe.latest_version, Settings.parse(universe.settings)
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
        chosen = settings.of_stage(name)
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
