"""The workers' stages, run without Django."""

import tempfile
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from tests import made_up
from workers.core.manifest import read_manifest
from workers.core.matrices import unit_rows
from workers.core.stages import Hashed
from workers.encoders import ENCODERS
from workers.encoders.stages import ENCODE, SEE_IMAGES, SPLIT_POSTS
from workers.expansion.stages import EXPAND
from workers.fusion.stages import FUSE, FusionInput
from workers.reading.question import in_words
from workers.reading.recipe import Recipe
from workers.replay.stages import PREPARE_HISTORY
from workers.seeds.stages import MATCH_LIST
from workers.universe.settings import Settings
from workers.universe.stages import LOAD

SMALL = {"hidden_width": 128, "vector_width": 32}


def stage(declared, under, **fields):
    """The input travels as it would to a stage's own process, and the result must be as it is declared."""
    out = Path(tempfile.mkdtemp(dir=under))
    assert fields.keys() <= declared.takes.__dataclass_fields__.keys()
    declared.run(out, declared.decode(declared.encode(fields)))
    result = read_manifest(out)
    assert msgspec.convert(result, declared.returns).keys() == result.keys()
    return out


def load(under, source=None, after=None, mode="replace", recipe=None, ask="", approved=True, **tables):
    source = source or made_up.write(Path(tempfile.mkdtemp(dir=under)), **tables)
    return stage(
        LOAD,
        under,
        source=source if isinstance(source, Path) else None,
        bucket_url=source if isinstance(source, str) else "",
        identity=after and after / "identity",
        previous=after if after and (after / "members.parquet").exists() else None,
        mode=mode,
        recipe=Recipe.parse(recipe or {}),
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
    hashed = Hashed(version, digest="")
    shards = []
    if name == "content":
        shards = [stage(SPLIT_POSTS, version.parent, posts=hashed, shard=n, shards=2) for n in (0, 1)]
    if name == "images":
        shards = [see_images(version, settings["image_size"])]
    tables = dict.fromkeys(tables, hashed)
    return stage(ENCODE, version.parent, encoder=name, tables=tables, settings=settings, shards=shards)


def see_images(version, size, earlier=()):
    images = Hashed(version, digest="")
    return stage(SEE_IMAGES, version.parent, images=images, shard=0, shards=1, image_size=size, earlier=earlier)


def build(version, **settings):
    loaded = read_manifest(version)["tables"].keys()
    blocks = {name: encode(version, name) for name, encoder in ENCODERS.items() if loaded & set(encoder.needs)}
    fusion = FusionInput(Hashed(version, digest=""), blocks, Settings(**SMALL | settings))
    return stage(FUSE, version.parent, fusion=fusion)


def history(version, allow_sensitive=""):
    settings = {"policy": {"allow_sensitive": allow_sensitive}, "event_weights": {}}
    return stage(PREPARE_HISTORY, version.parent, version=version, **settings)


def match(version, file, at_least=10):
    return stage(MATCH_LIST, version.parent, file=file, identity=version / "identity", at_least=at_least)


def matched_ids(version, file):
    return sorted(user_ids(version, pl.read_parquet(match(version, file) / "people.parquet")["key"]))


def expand(version, built, seed, values=None, **options):
    def people(users, values=None):
        return match(version, made_up.seed_file(version.parent / "list.csv", users, values), at_least=0)

    options |= {role: people(options[role]) for role in ("exclude", "unlike") if role in options}
    listed = {"size": options.pop("size", "5%"), **{name: options.pop(name, None) for name in ("exclude", "filters")}}
    options = {"method": "cosine", "listed": listed, **options}
    return stage(EXPAND, version.parent, build=built, seed=people(seed, values), **options)


def ranked_ids(version, expansion):
    return user_ids(version, pl.read_parquet(expansion / "ranking.parquet")["key"])


def purity(vectors, groups):
    """How often a user's five nearest neighbours are of their group."""
    vectors = vectors.astype(np.float32)
    similarity = unit_rows(vectors) @ unit_rows(vectors).T
    np.fill_diagonal(similarity, -2)
    return (groups[np.argsort(-similarity, axis=1)[:, :5]] == groups[:, None]).mean()
