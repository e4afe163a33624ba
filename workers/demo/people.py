"""The made-up shop's customers, and a sample seed drawn from them."""

import random

USERS = 2400
HOBBIES = ("trail running", "camping", "coffee", "gardening", "cycling", "baking", "climbing", "photography")
SAMPLE_NAME = "Best trail runners.csv"
SAMPLE_RUNNERS = 110
SAMPLE_STRANGERS = 10


def hobbies() -> list[int]:
    """Each customer's main hobby, as a position in HOBBIES. No table states it; every table hints at it."""
    return random.Random(0).choices(range(len(HOBBIES)), k=USERS)


def email(user: int) -> str:
    return f"made.up.{user}@example.com"


def sample_seed() -> bytes:
    """A CSV of trail runners' e-mails and spend. Like a real export, it has a few people whom the universe lacks."""
    rng = random.Random(1)
    runners = [user for user, hobby in enumerate(hobbies()) if HOBBIES[hobby] == "trail running"]
    people = rng.sample(runners, SAMPLE_RUNNERS)
    people.extend(range(USERS, USERS + SAMPLE_STRANGERS))
    lines = ["Email,Total Spent\n"]
    for user in people:
        spend = rng.lognormvariate(mu=5.5, sigma=0.6)
        lines.append(f"{email(user)},{spend:.2f}\n")
    return "".join(lines).encode()
