"""The made-up shop's customers, and a sample seed drawn from them."""

import random

USERS = 2400
HOBBIES = ("trail running", "camping", "coffee", "gardening", "cycling", "baking", "climbing", "photography")
SAMPLE_NAME = "Best trail runners.csv"


def hobbies() -> list[int]:
    """Each customer's main hobby. No table states it; every table hints at it."""
    return random.Random(0).choices(range(len(HOBBIES)), k=USERS)


def email(user: int) -> str:
    return f"made.up.{user}@example.com"


def sample_seed() -> bytes:
    """As a shop would export it: e-mails and spend, with a few people whom the universe does not know."""
    rng = random.Random(1)
    runners = rng.sample([user for user, hobby in enumerate(hobbies()) if hobby == 0], 110)
    rows = [f"{email(user)},{rng.lognormvariate(5.5, 0.6):.2f}" for user in [*runners, *range(USERS, USERS + 10)]]
    return "\n".join(["Email,Total Spent", *rows, ""]).encode()
