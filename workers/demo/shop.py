"""The made-up shop's tables: all but images, which would need a download."""

from datetime import date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from workers.core.matrices import Array
from workers.core.stages import NoResult
from workers.demo.campaign import CURRENCY
from workers.demo.people import HOBBIES, USERS, email, hobbies
from workers.demo.stages import WRITE_SHOP, ShopInput

# GOODS, HOBBY_WORDS, LABELS, MEAN_AGES, CITIES and COUNTRIES each have an entry for each of HOBBIES.
GOODS = (
    "trail shoes,hydration vest,head torch,energy gels,running socks,rain shell",
    "tent,sleeping bag,camp stove,lantern,hammock,cool box",
    "grinder,espresso beans,kettle,filter papers,milk jug,scales",
    "seed tray,secateurs,compost,watering can,trowel,planter",
    "helmet,inner tube,bike light,saddle bag,jersey,chain oil",
    "bread flour,proving basket,loaf tin,rolling pin,yeast,piping bag",
    "chalk bag,harness,rope,crash pad,belay device,finger tape",
    "tripod,lens cloth,film roll,camera strap,memory card,flash",
)
HOBBY_WORDS = (
    "ultra summit pace muddy miles 越野跑 马拉松",
    "campfire pitch stars lakeside forest 露营 帐篷",
    "roast crema brew arabica latte 咖啡 拿铁",
    "tomatoes pruning bloom soil harvest 花园 种植",
    "peloton gravel cadence commute gears 骑行 自行车",
    "sourdough crumb oven pastry dough 面包 烘焙",
    "boulder crimp overhang route crag 攀岩 岩壁",
    "aperture portrait sunset darkroom shutter 摄影 镜头",
)
SMALL_TALK = "great weekend today finally love new morning friends again best tried weather happy long week"
LABELS = (
    "marathons,hills",
    "outdoors,road trips",
    "cafés,brunch",
    "plants,diy",
    "commuting,racing",
    "recipes,desserts",
    "bouldering,yoga",
    "art,travel",
)
MEAN_AGES = (33, 42, 36, 55, 38, 47, 28, 40)
CITIES = ("Denver", "Portland", "Melbourne", "Manchester", "Boston", "Chicago", "Vancouver", "London")
COUNTRIES = ("US", "US", "AU", "GB", "US", "US", "CA", "GB")
PRODUCT_LINES = ("Everyday", "Pro", "Light", "Classic", "Compact")
ITEMS_PER_HOBBY = len(PRODUCT_LINES) * len(GOODS[0].split(","))
REGIONS = ("north", "south", "east", "west")
AREA_CODES = (202, 206, 212, 303, 312, 404, 415, 503, 512, 602, 617, 702)
DAYS = 365
# How long people stay customers on average, and how long a typical one goes between orders meanwhile.
MEAN_DAYS_AS_CUSTOMER = 220
DAYS_BETWEEN_ORDERS = 45
BUYER_SHARE = 0.9
RETURNED_SHARE = 0.03
DAYS_TO_RETURN = 9
MINUTES_PER_DAY = 24 * 60
# The share of a user's actions that are about their second hobby.
SECOND_HOBBY_SHARE = 0.2
ITEMS_PER_REQUEST = 5


def _phone(user: int, country: str) -> str | None:
    """Every other user in the US has a number, from the range 555-0100 to 555-0199 that is reserved for fiction."""
    if user % 2 == 0 or country != "US":
        return None
    area, line = divmod(user // 2, 100)
    return f"+1{AREA_CODES[area]}55501{line:02}"


class DemoShop:
    """Makes each table. They share one random generator, so the order of the calls affects the data."""

    def __init__(self, last_day: date) -> None:
        self.start = datetime.combine(last_day - timedelta(days=DAYS - 1), time.min)
        self.rng = np.random.default_rng(0)
        self.main_hobby = np.array(hobbies())
        self.second_hobby = self.rng.integers(len(HOBBIES), size=USERS)
        self.activity = self.rng.lognormal(mean=0, sigma=0.6, size=USERS)
        self.ids = pl.Series([f"C{user:05}" for user in range(USERS)])
        # In days from the start. Whoever leaves before the end has lapsed, though no table says so.
        self.joined = self.rng.uniform(0, DAYS, size=USERS)
        self.left = np.minimum(self.joined + self.rng.exponential(MEAN_DAYS_AS_CUSTOMER, size=USERS), DAYS)

    def timestamps(self, days: Array) -> pl.Series:
        return pl.Series([self.start + timedelta(minutes=int(day * MINUTES_PER_DAY)) for day in days])

    def draw_users(self, count: int) -> Array:
        """Users with repeats, the more active more often."""
        return self.rng.choice(USERS, count, p=self.activity / self.activity.sum())

    def draw_hobbies(self, users: Array, main_share: float) -> Array:
        """The hobby that each user's action is about: their main one, their second, or any at random."""
        draws = self.rng.random(len(users))
        any_hobby = self.rng.integers(len(HOBBIES), size=len(users))
        other_hobby = np.where(draws > 1 - SECOND_HOBBY_SHARE, self.second_hobby[users], any_hobby)
        return np.where(draws < main_share, self.main_hobby[users], other_hobby)

    def draw_days(self, users: Array) -> Array:
        """For each user, a moment while they were a customer."""
        return self.rng.uniform(self.joined[users], self.left[users])

    def draw_items(self, hobby: Array) -> Array:
        """A row of the items table for each hobby. A hobby's first items are its most popular."""
        skewed = self.rng.random(len(hobby)) ** 1.5
        return hobby * ITEMS_PER_HOBBY + (skewed * ITEMS_PER_HOBBY).astype(int)

    def users(self) -> pl.DataFrame:
        opt_outs = self.rng.random(USERS) < 0.03
        ages = self.rng.normal(np.array(MEAN_AGES)[self.main_hobby], scale=10)
        places = self.draw_hobbies(np.arange(USERS), main_share=0.3)
        countries = np.array(COUNTRIES)[places]
        plans = self.rng.choice(["free", "plus", "gold"], USERS, p=[0.7, 0.22, 0.08])
        return pl.DataFrame(
            {
                "user_id": self.ids,
                "email": [email(user) for user in range(USERS)],
                "phone": [_phone(user, country) for user, country in enumerate(countries)],
                "opt_out": opt_outs,
                "age": ages.clip(18, 85).round(),
                "city": np.array(CITIES)[places],
                "country": countries,
                "plan": plans,
                "joined": self.timestamps(self.joined).dt.date(),
            }
        )

    def labels(self) -> pl.DataFrame:
        """Half of the users get up to three labels."""
        labelled = self.rng.choice(USERS, USERS // 2, replace=False)
        users = np.repeat(labelled, 3)
        labels = [self.rng.choice(LABELS[hobby].split(",")) for hobby in self.draw_hobbies(users, main_share=0.7)]
        return pl.DataFrame({"user_id": self.ids[users], "label": labels}).unique(maintain_order=True)

    def posts(self) -> pl.DataFrame:
        users = self.draw_users(2 * USERS)
        texts = [self._post_text(hobby) for hobby in self.draw_hobbies(users, main_share=0.35)]
        times = self.timestamps(self.draw_days(users))
        posts = pl.DataFrame({"user_id": self.ids[users], "text": texts, "timestamp": times})
        return posts.with_columns(post_id="P" + pl.int_range(pl.len()).cast(pl.String))

    def _post_text(self, hobby: int) -> str:
        on_topic = self.rng.choice(HOBBY_WORDS[hobby].split(), size=3)
        small_talk = self.rng.choice(SMALL_TALK.split(), size=5)
        return " ".join(self.rng.permutation([*on_topic, *small_talk]))

    def edges(self) -> pl.DataFrame:
        sources = self.draw_users(4 * USERS)
        users_by_hobby = [np.flatnonzero(self.main_hobby == hobby) for hobby in range(len(HOBBIES))]
        target_hobbies = self.draw_hobbies(sources, main_share=0.45)
        targets = np.array([self.rng.choice(users_by_hobby[hobby]) for hobby in target_hobbies])
        kinds = self.rng.choice(["follow", "repost", "comment"], len(sources), p=[0.7, 0.15, 0.15])
        edges = pl.DataFrame({"source": self.ids[sources], "target": self.ids[targets], "kind": kinds})
        return edges.filter(pl.col("source") != pl.col("target"))

    def items(self) -> pl.DataFrame:
        rows = [
            (f"{line} {good}", hobby)
            for hobby, goods in zip(HOBBIES, GOODS, strict=True)
            for line in PRODUCT_LINES
            for good in goods.split(",")
        ]
        return pl.DataFrame(rows, ["title", "category"], orient="row").with_columns(
            item_id="SKU" + pl.int_range(pl.len()).cast(pl.String),
            region=self.rng.choice(REGIONS, len(rows)),
            price=self.rng.lognormal(mean=3.2, sigma=0.7, size=len(rows)).round(2),
        )

    def events(self, items: pl.DataFrame) -> pl.DataFrame:
        purchases = self._purchases(items)
        events = pl.concat([self._browsing(items), purchases, self._returns(purchases)], how="diagonal")
        return events.sort("timestamp", maintain_order=True)

    def _browsing(self, items: pl.DataFrame) -> pl.DataFrame:
        users = self.draw_users(9 * USERS)
        chosen = items[self.draw_items(self.draw_hobbies(users, main_share=0.45))]
        names = self.rng.choice(["view", "add_to_cart"], len(users), p=[0.82, 0.18])
        times = self.timestamps(self.draw_days(users))
        return chosen.select("item_id", user_id=self.ids[users], timestamp=times, event=names)

    def _purchases(self, items: pl.DataFrame) -> pl.DataFrame:
        """A buyer orders on joining, and then at their own pace until they leave. An order has one line or more."""
        buyers = np.flatnonzero(self.rng.random(USERS) < BUYER_SHARE)
        expected_repeats = self.activity * (self.left - self.joined) / DAYS_BETWEEN_ORDERS
        repeaters = np.repeat(buyers, self.rng.poisson(expected_repeats[buyers]))
        order_users = np.concatenate([buyers, repeaters])
        order_days = np.concatenate([self.joined[buyers], self.draw_days(repeaters)])
        lines = np.repeat(np.argsort(order_days), 1 + self.rng.poisson(0.6, size=len(order_days)))
        users = order_users[lines]
        chosen = items[self.draw_items(self.draw_hobbies(users, main_share=0.45))]
        return chosen.select(
            "item_id",
            user_id=self.ids[users],
            timestamp=self.timestamps(order_days[lines]),
            event=pl.lit("purchase"),
            value="price",
            currency=pl.lit(CURRENCY),
            order_id="N" + (1001 + pl.Series(lines).rle_id()).cast(pl.String),
        )

    def _returns(self, purchases: pl.DataFrame) -> pl.DataFrame:
        returned = purchases.filter(self.rng.random(purchases.height) < RETURNED_SHARE).with_columns(
            pl.col("timestamp") + timedelta(days=DAYS_TO_RETURN), event=pl.lit("return")
        )
        return returned.filter(pl.col("timestamp") < self.start + timedelta(days=DAYS))

    def impressions(self, items: pl.DataFrame) -> pl.DataFrame:
        """Users click more on their own hobbies and near the top of a list, and buy cheap items more often."""
        requests = 2 * USERS
        request_ids = np.repeat(np.arange(requests), ITEMS_PER_REQUEST)
        positions = np.tile(np.arange(1, ITEMS_PER_REQUEST + 1), requests)
        visitors = self.draw_users(requests)
        users = visitors[request_ids]
        shown_hobbies = self.rng.integers(len(HOBBIES), size=len(users))
        is_main_hobby = shown_hobbies == self.main_hobby[users]
        is_second_hobby = shown_hobbies == self.second_hobby[users]
        click_logits = -2.4 + 2 * is_main_hobby + is_second_hobby - 0.15 * positions
        clicks = self.rng.random(len(users)) < expit(click_logits)
        shown = items[self.draw_items(shown_hobbies)]
        times = self.timestamps(self.draw_days(visitors))
        would_buy = self.rng.random(len(users)) < 3 / shown["price"].to_numpy()
        devices = self.rng.choice(["phone", "desktop"], requests)
        return shown.select(
            "item_id",
            user_id=self.ids[users],
            timestamp=times[request_ids],
            click=clicks,
            convert=clicks & would_buy,
            request_id=request_ids,
            position=positions,
            context_device=devices[request_ids],
        )


@WRITE_SHOP.implement
def write_shop(out: Path, given: ShopInput) -> NoResult:
    shop = DemoShop(given.last_day)
    items = shop.items()
    tables = {
        "users": shop.users(),
        "labels": shop.labels(),
        "posts": shop.posts(),
        "edges": shop.edges(),
        "items": items,
        "events": shop.events(items),
        "impressions": shop.impressions(items),
    }
    (out / "tables").mkdir()
    for name, table in tables.items():
        table.write_csv(out / "tables" / f"{name}.csv")
    return {}
