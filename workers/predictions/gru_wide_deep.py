"""Wide & Deep, with two GRU layers over the daily counts, which see rhythms that a window's total hides."""

from functools import partial

from torch import Tensor, nn

from workers.predictions import wide_deep
from workers.predictions.examples import PredictionExamples

# Each step reads this many days side by side, which loses nothing and makes the sequence a fifth as long.
DAYS_PER_STEP = 5


class GruWideDeep(wide_deep.WideDeep):
    def __init__(self, examples: PredictionExamples) -> None:
        super().__init__(examples, sequence_width=32)
        self.first = nn.GRU(DAYS_PER_STEP * examples.daily.shape[2], 64, batch_first=True)
        self.second = nn.GRU(64, 32, batch_first=True)

    def encode_sequence(self, daily: Tensor) -> list[Tensor]:
        steps = daily.unflatten(1, (-1, DAYS_PER_STEP)).flatten(2)  # (users, steps, days × kinds)
        states, _ = self.first(steps)
        _, last_state = self.second(states)
        return [last_state[0]]


fit_and_predict = partial(wide_deep.fit_and_predict, architecture=GruWideDeep)
