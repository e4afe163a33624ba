"""The made-up shop's tables: all but images, which would need a download."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from workers.core.matrices import Array
from workers.core.stages import NoResult
from workers.demo.people import HOBBIES, USERS, email, hobbies
from workers.demo.stages import WRITE_SHOP, ShopInput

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
TALK = (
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
LINES = ("Everyday", "Pro", "Light", "Classic", "Compact")
CITIES = ("Denver", "Portland", "Austin", "Chicago", "Boston", "Seattle", "Atlanta", "Phoenix")
REGIONS = ("north", "south", "east", "west")
AREA_CODES = (202, 206, 212, 303, 312, 404, 415, 503, 512, 602, 617, 702)
START = datetime(2026, 1, 1)
DAYS = 180


class Shop:
    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)
        self.hobby = np.array(hobbies())
        self.second = self.rng.integers(len(HOBBIES), size=USERS)
        self.keenness = self.rng.lognormal(0, 0.6, USERS)
        self.ids = pl.Series([f"C{user:05}" for user in range(USERS)])

    def who(self, count: int) -> Array:
        return self.rng.choice(USERS, count, p=self.keenness / self.keenness.sum())

    def about(self, users: Array, loyalty: float) -> Array:
        """The hobby that each act is about: the main one this often, else the second or any."""
        luck = self.rng.random(len(users))
        other = np.where(luck > 0.8, self.second[users], self.rng.integers(len(HOBBIES), size=len(users)))
        return np.where(luck < loyalty, self.hobby[users], other)

    def when(self, count: int) -> pl.Series:
        return pl.Series([START + timedelta(minutes=int(m)) for m in self.rng.integers(DAYS * 1440, size=count)])

    def item_for(self, hobby: Array) -> Array:
        return hobby * 30 + (self.rng.random(len(hobby)) ** 1.5 * 30).astype(int)

    def users(self) -> pl.DataFrame:
        rng = self.rng
        everyone = np.arange(USERS)
        phones = [f"+1{AREA_CODES[u // 200]}5550{100 + u // 2 % 100}" if u % 2 else None for u in range(USERS)]
        return pl.DataFrame(
            {
                "user_id": self.ids,
                "email": [email(user) for user in range(USERS)],
                "phone": phones,
                "opt_out": rng.random(USERS) < 0.03,
                "age": rng.normal(np.array([33, 42, 36, 55, 38, 47, 28, 40])[self.hobby], 10).clip(18, 85).round(),
                "city": np.array(CITIES)[self.about(everyone, 0.3)],
                "plan": rng.choice(["free", "plus", "gold"], USERS, p=[0.7, 0.22, 0.08]),
                "joined": (self.when(USERS) - timedelta(days=DAYS + 1)).dt.date(),
            }
        )

    def labels(self) -> pl.DataFrame:
        users = np.repeat(self.rng.choice(USERS, USERS // 2, replace=False), 3)
        labels = [self.rng.choice(LABELS[hobby].split(",")) for hobby in self.about(users, 0.7)]
        return pl.DataFrame({"user_id": self.ids[users], "label": labels}).unique(maintain_order=True)

    def posts(self) -> pl.DataFrame:
        users = self.who(2 * USERS)
        small_talk = SMALL_TALK.split()
        texts = [
            " ".join(self.rng.permutation([*self.rng.choice(TALK[hobby].split(), 3), *self.rng.choice(small_talk, 5)]))
            for hobby in self.about(users, 0.35)
        ]
        posts = pl.DataFrame({"user_id": self.ids[users], "text": texts, "timestamp": self.when(len(users))})
        return posts.with_columns(post_id="P" + pl.int_range(pl.len()).cast(pl.String))

    def edges(self) -> pl.DataFrame:
        sources = self.who(4 * USERS)
        circles = [np.flatnonzero(self.hobby == hobby) for hobby in range(len(HOBBIES))]
        targets = np.array([self.rng.choice(circles[hobby]) for hobby in self.about(sources, 0.45)])
        kinds = self.rng.choice(["follow", "repost", "comment"], len(sources), p=[0.7, 0.15, 0.15])
        edges = pl.DataFrame({"source": self.ids[sources], "target": self.ids[targets], "kind": kinds})
        return edges.filter(pl.col("source") != pl.col("target"))

    def items(self) -> pl.DataFrame:
        rows = [
            (f"{line} {good}", hobby)
            for hobby, goods in zip(HOBBIES, GOODS, strict=True)
            for line in LINES
            for good in goods.split(",")
        ]
        return pl.DataFrame(rows, ["title", "category"], orient="row").with_columns(
            item_id="SKU" + pl.int_range(pl.len()).cast(pl.String),
            region=self.rng.choice(REGIONS, len(rows)),
            price=self.rng.lognormal(3.2, 0.7, len(rows)).round(2),
        )

    def events(self, items: pl.DataFrame) -> pl.DataFrame:
        users = self.who(14 * USERS)
        chosen = items[self.item_for(self.about(users, 0.45))]
        # People shop in spells, so what they did lately says something of what they will do next.
        days = self.rng.uniform(0, DAYS, USERS)[users] + self.rng.normal(0, 25, len(users))
        events = chosen.select(
            "item_id",
            user_id=self.ids[users],
            timestamp=pl.Series([START + timedelta(minutes=int(m)) for m in days % DAYS * 1440]),
            event=self.rng.choice(
                ["view", "add_to_cart", "purchase", "return"], len(users), p=[0.66, 0.14, 0.19, 0.01]
            ),
        )
        return events.with_columns(value=pl.when(pl.col("event") == "purchase").then(chosen["price"]))

    def impressions(self, items: pl.DataFrame) -> pl.DataFrame:
        requests = 2 * USERS
        users = np.repeat(self.who(requests), 5)
        position = np.tile(np.arange(1, 6), requests)
        shown = self.rng.integers(len(HOBBIES), size=len(users))
        appeal = -2.4 + 2 * (shown == self.hobby[users]) + (shown == self.second[users]) - 0.15 * position
        click = self.rng.random(len(users)) < 1 / (1 + np.exp(-appeal))
        chosen = items[self.item_for(shown)]
        return chosen.select(
            "item_id",
            user_id=self.ids[users],
            timestamp=self.when(requests)[np.arange(len(users)) // 5],
            click=click,
            convert=click & (self.rng.random(len(users)) < 3 / chosen["price"].to_numpy()),
            request_id=np.arange(len(users)) // 5,
            position=position,
            context_device=np.repeat(self.rng.choice(["phone", "desktop"], requests), 5),
        )


@WRITE_SHOP.implement
def write_shop(out: Path, given: ShopInput) -> NoResult:
    shop = Shop()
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
