"""The training loop of the neural networks: gradient steps, weight averaging and early stopping."""

import copy
import math
from collections.abc import Callable, Sequence

from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

# A validation loss must fall by more than this to count as an improvement.
MIN_IMPROVEMENT = 1e-4


class Trainer:
    """Trains `network`, and keeps in `averaged` an exponential moving average of its weights.

    Predict with `averaged`: averaging takes out the noise of the last steps.
    """

    def __init__(self, network: nn.Module, optimizers: Sequence[Optimizer], ema_decay: float) -> None:
        self.network = network
        self.optimizers = optimizers
        self._ema = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(ema_decay))
        self.averaged = self._ema.module.eval()

    def step(self, loss: Tensor) -> None:
        """Take one gradient step on a batch's loss."""
        self.network.zero_grad()
        loss.backward()
        for optimizer in self.optimizers:
            optimizer.step()
        self._ema.update_parameters(self.network)

    def fit(
        self,
        next_loss: Callable[[], Tensor],
        validate: Callable[[int], float],
        *,
        steps_per_check: int,
        max_checks: int,
        patience: int,
    ) -> None:
        """Train until `patience` checks in a row bring no improvement, then restore the best check's weights.

        `next_loss` returns the loss of `network` on the next batch. `validate` is given the number of steps so far,
        and returns the validation loss of `averaged`.
        """
        best_loss = math.inf
        best_weights = self.averaged.state_dict()
        checks_since_best = 0
        for check in range(1, max_checks + 1):
            for _ in range(steps_per_check):
                self.step(next_loss())
            loss = validate(check * steps_per_check)
            if loss < best_loss - MIN_IMPROVEMENT:
                best_loss = loss
                best_weights = copy.deepcopy(self.averaged.state_dict())
                checks_since_best = 0
            else:
                checks_since_best += 1
            if checks_since_best >= patience:
                break
        self.averaged.load_state_dict(best_weights)
        self.network.load_state_dict(best_weights)
