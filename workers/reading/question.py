"""Proposals as a question for a person, and samples of their files, from which answers can be previewed."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import polars as pl

from workers.core.manifest import Summary, write_manifest
from workers.reading.cells import Sheet
from workers.reading.consent import OPT_OUT
from workers.reading.layout import plain_name
from workers.reading.proposal import MAX_VALUES, Doubt, Proposal
from workers.reading.roles import IGNORE, ORDERS, PROFILE
from workers.reading.source import Source
from workers.reading.values import as_text

SHOWN_ROWS = 4
SHOWN_CHARACTERS = 40
SHOWN_STATUSES = 12
SAMPLED_ROWS = 20_000
SAMPLED_FILES = 20


def needs_confirming(proposal: Proposal) -> bool:
    """Whether to ask even without a doubt: a layout or a consent column was guessed, and nobody confirmed it."""
    if proposal.table == IGNORE:
        return False
    guessed = [header for role in ("consent", "refusal") for header in proposal.columns(role)]
    guessed = [header for header in guessed if header not in proposal.answered and plain_name(header) != OPT_OUT]
    return bool(guessed) or not (proposal.is_documented or proposal.answered)


def describe(proposals: Sequence[Proposal], doubts: Sequence[Doubt] = ()) -> Summary:
    """The question to show: each file as it would be read, and all doubts.

    `doubts` are those about the whole upload.
    """
    own = [{"file": one.source.name, **asdict(doubt)} for one in proposals for doubt in one.doubts]
    general = [{"file": "", **asdict(doubt)} for doubt in doubts]
    return {"files": list(map(_file, proposals)), "doubts": own + general}


def _file(proposal: Proposal) -> Summary:
    source = proposal.source
    return {
        "name": source.name,
        "key": source.key,
        "rows": source.rows.height,
        "table": proposal.table,
        "layout": proposal.layout and proposal.layout.vendor,
        "columns": [_column(proposal, header) for header in source.headers],
    }


def _column(proposal: Proposal, header: str) -> Summary:
    cells = as_text(proposal.rows[header].head(SHOWN_ROWS)).str.slice(0, SHOWN_CHARACTERS).fill_null("").to_list()
    # A column that is empty at the top shows what it holds further down.
    if not any(cells):
        cells = proposal.source.sample(header).head(SHOWN_ROWS).str.slice(0, SHOWN_CHARACTERS).to_list()
    meanings = list(proposal.meanings.get(header, {}).items())
    return {
        "name": header,
        "role": proposal.roles[header],
        "samples": cells,
        "values": [
            {"value": value, "rows": proposal.counts[header][value], "meaning": meaning}
            for value, meaning in meanings[:MAX_VALUES]
        ],
    }


def read_as(proposal: Proposal) -> Summary:
    """How a source was read, for its receipt: its table, its columns' roles and its commonest statuses."""
    roles = [[header, proposal.roles[header]] for header in proposal.source.headers]
    statuses = []
    if proposal.table == ORDERS:
        for header in proposal.columns("status"):
            commonest = list(proposal.counts[header].items())[:SHOWN_STATUSES]
            statuses += [[value, rows, proposal.meanings[header][value]] for value, rows in commonest]
    return {
        "file": proposal.source.name,
        "table": proposal.table,
        "layout": proposal.layout and proposal.layout.vendor,
        "roles": [[header, role] for header, role in roles if role not in (IGNORE, PROFILE)],
        "statuses": statuses,
    }


def in_words(question: Summary) -> str:
    """A question's doubts as text, one on a line, each with the option that settles it."""
    lines = []
    for doubt in question["doubts"]:
        line = doubt["text"]
        if doubt["file"]:
            line = f"{doubt['file']}: {line}"
        if doubt["option"]:
            line += f" Settle it with {doubt['option']}."
        lines.append(line)
    return "\n".join(lines)


def save_samples(folder: Path, sources: Sequence[Source]) -> None:
    folder.mkdir()
    described = []
    for number, source in enumerate(sources[:SAMPLED_FILES]):
        sample = source.rows.with_columns(source.part.alias(" part")).head(SAMPLED_ROWS)
        sample.write_parquet(folder / f"{number}.parquet")
        about = {name: getattr(source, name) for name in ("name", "key", "named", "is_folder", "part_keys")}
        described.append({**about, "file": source.sheet.name, "separator": source.sheet.separator})
    (folder / "sources.json").write_text(json.dumps(described))
    is_whole = len(sources) <= SAMPLED_FILES and all(source.rows.height <= SAMPLED_ROWS for source in sources)
    write_manifest(folder, {"samples": True, "is_whole": is_whole})


def load_samples(folder: Path) -> list[Source]:
    sources = []
    for number, about in enumerate(json.loads((folder / "sources.json").read_text())):
        rows = pl.read_parquet(folder / f"{number}.parquet")
        sheet = Sheet(about.pop("file"), pl.DataFrame(), separator=about.pop("separator"))
        sources.append(Source(rows=rows.drop(" part"), part=rows[" part"], sheet=sheet, **about))
    return sources
