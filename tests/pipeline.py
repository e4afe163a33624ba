"""The workers' stages, run without Django."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from tests import made_up
from workers.encoders import ENCODERS
from workers.manifest import read_manifest
from workers.matrices import unit_rows
from workers.reading.question import in_words
from workers.stage import run_stage

SMALL = {"hidden_width": 128, "vector_width": 32}


def stage(function, under, **arguments):
    out = Path(tempfile.mkdtemp(dir=under))
    run_stage(f"workers.{function}", out, arguments)
    return out


def load(under, source=None, after=None, mode="replace", recipe=None, ask="", approved=True, **tables):
    return stage(
        "tables.load:load_universe",
        under,
        source=source or made_up.write(Path(tempfile.mkdtemp(dir=under)), **tables),
        identity=after and after / "identity",
        previous=after if after and (after / "members.parquet").exists() else None,
        mode=mode,
        recipe=recipe or {},
        ask=ask,
        approved=approved,
        may_query=True,
    )


def asked(version):
    """What a command would stop with."""
    return in_words(read_manifest(version)["question"])


def figures(version, *names):
    summary = read_manifest(version)
    assert "question" not in summary, asked(version)
    return [summary["receipt"][name] for name in names]


def identity(version):
    return pl.read_parquet(version / "identity/identity.parquet")


def user_ids(version, keys):
    return identity(version)["user_id"].gather(np.asarray(keys)).to_list()


def encode(version, name, **settings):
    loaded = read_manifest(version)["tables"]
    tables = [table for table in ENCODERS[name].needs + ENCODERS[name].also_reads if table in loaded]
    shards = []
    if name == "content":
        shards = [
            stage("encoders.shards:split_posts", version.parent, version=version, shard=n, shards=2) for n in (0, 1)
        ]
    if name == "images":
        shards = [see_images(version, settings["image_size"])]
    arguments = {"name": name, "version": version, "tables": tables, "settings": settings, "shards": shards}
    return stage("encoders.run:run_encoder", version.parent, **arguments)


def see_images(version, size, earlier=()):
    return stage(
        "encoders.shards:see_images", version.parent, version=version, shard=0, shards=1, size=size, earlier=earlier
    )


def build(version, **settings):
    loaded = read_manifest(version)["tables"].keys()
    blocks = {name: encode(version, name) for name, encoder in ENCODERS.items() if loaded & set(encoder.needs)}
    return stage("fusion.fuse:fuse", version.parent, version=version, blocks=blocks, settings={**SMALL, **settings})


def history(version, allow_sensitive=""):
    settings = {"policy": {"allow_sensitive": allow_sensitive}, "event_weights": {}}
    return stage("replay.prepared:prepare", version.parent, version=version, **settings)


def match(version, file, at_least=10):
    return stage(
        "seeds.matching:match_list", version.parent, file=file, identity=version / "identity", at_least=at_least
    )


def matched_ids(version, file):
    return sorted(user_ids(version, pl.read_parquet(match(version, file) / "people.parquet")["key"]))


def expand(version, built, seed, values=None, **options):
    def people(users, values=None):
        return match(version, made_up.seed_file(version.parent / "list.csv", users, values), at_least=0)

    options |= {role: people(options[role]) for role in ("exclude", "unlike") if role in options}
    options = {"method": "cosine", "size": "5%", **options}
    return stage("expansion.expand:expand", version.parent, build=built, seed=people(seed, values), **options)


def ranked_ids(version, expansion):
    return user_ids(version, pl.read_parquet(expansion / "ranking.parquet")["key"])


def purity(vectors, groups):
    """How often a user's five nearest neighbours are of their group."""
    vectors = vectors.astype(np.float32)
    similarity = unit_rows(vectors) @ unit_rows(vectors).T
    np.fill_diagonal(similarity, -2)
    return (groups[np.argsort(-similarity, axis=1)[:, :5]] == groups[:, None]).mean()
