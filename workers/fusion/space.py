"""All that an expansion may know about the users: a finished build, less whatever it must not use."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from workers.core.array_files import load_array, load_sparse, widened
from workers.core.manifest import Summary, read_manifest
from workers.core.matrices import (
    Array,
    Sparse,
    Standard,
    Whitening,
    factors,
    holders,
    row_means,
    spaced,
    unit_rows,
    unit_sparse_rows,
)
from workers.fusion.computed import Computed

WHITENING = 0.02
# Besides its own block, what else a block's inputs went into.
FEEDS = {"profile": {"labels"}, "behaviour": {"activity"}}
# Blocks whose inputs are columns of a table, rather than a bag of things at unit length.
COLUMNAR = {"profile", "activity"}
# Blocks that come from events and impressions.
TIMED = {"behaviour", "activity"}
# Each takes a pass over all inputs, so a build works them out once. Builds of format 1 lack them.
TOTALS = ("holders", "breadth", "levels", "degree")


@dataclass(frozen=True)
class Space:
    """Arrays have a row per user, and those of a build are memory-mapped."""

    keys: Array
    tiebreak: Array
    has_data: Array
    vectors: Array | Computed
    whitened: Array | Computed
    # By block and name, as in ("social", "node2vec").
    parts: dict[tuple[str, str], Computed]
    inputs: Sparse
    names: pl.DataFrame
    graph: Sparse | None
    # False once a count of events is a give-away, since a count of items would bring it back.
    may_count_items: bool = True

    @classmethod
    def open(cls, build: Path, summary: Summary | None = None) -> "Space":
        summary = summary or read_manifest(build)
        stored = load_array(build, "blocks")
        blocks = Computed(lambda rows: widened(stored[rows]), len(stored))
        arrays: dict[str, Any] = {
            n: load_array(build, n) for n in ("keys", "tiebreak", "has_data", "vectors", "whitened")
        }
        space = cls(
            **arrays,
            parts={(p["block"], p["name"]): blocks.columns(p["start"], p["stop"]) for p in summary["parts"]},
            inputs=load_sparse(build, "inputs"),
            names=pl.read_parquet(build / "inputs.parquet"),
            graph=load_sparse(build, "graph") if summary["graph"] else None,
        )
        vars(space).update({name: load_array(build, name) for name in TOTALS if (build / f"{name}.npy").exists()})
        return space

    def save_totals(self, build: Path) -> None:
        for name in TOTALS:
            np.save(build / f"{name}.npy", getattr(self, name))

    @property
    def users(self) -> int:
        return len(self.keys)

    @cached_property
    def holders(self) -> Array:
        return holders(self.inputs)

    @cached_property
    def breadth(self) -> Array:
        """How many different items, labels, words and links each user has."""
        counted = ~self.where(pl.col("block").is_in(COLUMNAR) | (pl.col("kind") == "disliked"))
        counted &= self.may_count_items | self.where(pl.col("block") != "behaviour")
        present = sp.csr_array(
            (np.ones_like(self.inputs.data), self.inputs.indices, self.inputs.indptr), self.inputs.shape
        )
        return present @ counted.astype(np.float32)

    @cached_property
    def levels(self) -> Array:
        """(numbers, users): the inputs that are a number's level."""
        return self.inputs[:, self.where(pl.col("kind") == "level")].T.toarray(order="C")

    @cached_property
    def degree(self) -> Array:
        return np.zeros(0) if self.graph is None else np.maximum(self.graph.sum(axis=1), 1e-9)

    def where(self, condition: pl.Expr) -> Array:
        """For each input, whether its name meets the condition."""
        return self.names.select(condition).to_series().to_numpy()

    def without(self, masked: Array) -> "Space":
        """As if these inputs had never been loaded.

        Whatever was derived from them is dropped, the fused vector included, and their blocks are
        factorised afresh from the inputs that remain.
        """
        if not masked.any():
            return self
        touched = set(self.names.filter(masked)["block"])
        if "behaviour" in touched or "event" in self.names.filter(masked)["kind"]:  # The counts include those events.
            masked = masked | self.where(pl.col("block") == "activity")
        may_count = self.may_count_items and "activity" not in touched
        touched |= set() if may_count else {"behaviour"}
        tainted = touched.union(*(FEEDS.get(block, ()) for block in touched), {"neighbours"})
        parts = {name: part for name, part in self.parts.items() if name[0] not in tainted}
        pieces = [self.inputs[:, :0]]
        for block in self.names["block"].unique(maintain_order=True):
            columns = self.where(pl.col("block") == block) & ~masked
            piece = self.inputs[:, columns]
            as_shares = block == "behaviour" and not may_count
            if block in touched - COLUMNAR:
                piece = _as_shares(piece) if as_shares else unit_sparse_rows(piece)
            if block in tainted and piece.nnz:
                parts[block, "inputs"] = self._factorised(block, piece, columns, as_shares)
            pieces.append(piece)
        blocks = Computed(
            lambda rows: np.hstack([part[rows] for part in parts.values()] or [np.zeros((len(rows), 1), np.float32)]),
            self.users,
        )
        return replace(
            self,
            vectors=blocks.then(unit_rows),
            whitened=blocks.then(Whitening.fit(blocks[spaced(np.flatnonzero(self.has_data))], WHITENING)),
            parts=parts,
            may_count_items=may_count,
            inputs=sp.hstack(pieces, format="csr"),
            names=self.names.filter(~masked),
            graph=self._graph_without(self.names.filter(masked).filter(kind="link")["field"]),
        )

    def _factorised(self, block: str, inputs: Sparse, columns: Array, as_shares: bool) -> Computed:
        if block in COLUMNAR:
            inputs = inputs[:, self.where(pl.col("kind") != "band")[columns]]
        sample = spaced(np.flatnonzero(np.diff(inputs.indptr)))
        basis = factors(inputs[sample], 128, rounds=2)[0]
        part = Computed(lambda rows: inputs[rows] @ basis, self.users)
        if block in COLUMNAR:
            standard = Standard.fit(part[sample])
            # As in a build, columns with little to say count for less.
            return part.then(replace(standard, factor=min(1.0, standard.factor)))
        part = (part.then(Standard.fit(part[sample])) if as_shares else part).then(unit_rows)
        return part.then(Standard.fit(part[sample]))

    def _graph_without(self, keys: pl.Series) -> Sparse | None:
        if self.graph is None or keys.is_empty():
            return self.graph
        kept = sp.diags_array(~np.isin(self.keys, keys.cast(pl.UInt32)), dtype=np.float32)
        return (kept @ self.graph @ kept).tocsr()


def _as_shares(items: Sparse) -> Sparse:
    """Rows that sum alike. At unit length, a row of many items sums higher, which tells how many there are."""
    shares = row_means(items)
    return shares / np.float32(np.sqrt(np.square(shares.data).sum() / shares.shape[0]) or 1)
