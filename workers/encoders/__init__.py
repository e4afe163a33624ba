"""Each encoder turns its tables into one block of the users' vectors.

An encoder is a module with `encode(tables, settings) -> Block | None`, and a line below.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Encoder:
    title: str
    # It runs when any of `needs` is loaded, and reads `also_reads` where they are.
    needs: tuple[str, ...]
    also_reads: tuple[str, ...] = ()


ENCODERS = {
    "profile": Encoder("Profiles", needs=("users",)),
    "labels": Encoder("Labels", needs=("labels",), also_reads=("users",)),
    "content": Encoder("Posts", needs=("posts",), also_reads=("events", "edges")),
    "images": Encoder("Images", needs=("images",)),
    "social": Encoder("Social graph", needs=("edges",)),
    "behaviour": Encoder("Behaviour", needs=("events", "impressions"), also_reads=("items",)),
    "activity": Encoder("Activity", needs=("events", "impressions"), also_reads=("items",)),
}
