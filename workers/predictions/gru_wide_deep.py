"""Wide & Deep, with two GRU layers over the daily counts, which see rhythms that a window's total hides."""

from functools import partial

from torch import Tensor, nn

from workers.predictions import wide_deep
from workers.predictions.examples import Examples

# Each step reads this many days side by side, which loses nothing and makes the sequence a fifth as long.
DAYS_PER_STEP = 5


class GruWideDeep(wide_deep.WideDeep):
    def __init__(self, examples: Examples) -> None:
        super().__init__(examples, more=32)
        self.first = nn.GRU(DAYS_PER_STEP * examples.daily.shape[2], 64, batch_first=True)
        self.second = nn.GRU(64, 32, batch_first=True)

    def more(self, daily: Tensor) -> list[Tensor]:
        steps = daily.unflatten(1, (-1, DAYS_PER_STEP)).flatten(2)  # (users, steps, days × kinds)
        return [self.second(self.first(steps)[0])[1][0]]


fit_and_predict = partial(wide_deep.fit_and_predict, kind=GruWideDeep)
