"""Change which ranker serves: promote, roll back, test and delete."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import IntegrityError, transaction
from django.shortcuts import get_object_or_404
from django.utils import timezone

from audiences.clicks.models import Promotion, Ranker, Trial
from audiences.clicks.serving import scorer
from audiences.clicks.trials import outcome_of
from audiences.core.accounts.models import Account
from audiences.core.audit import audit
from audiences.serving.child import NotReady
from audiences.universes import access
from audiences.universes.models import Universe
from workers.core.errors import BadInput


def _start(ranker: Ranker) -> None:
    """Start a ranker's process, to check it before it serves. That takes seconds, so call it in no transaction."""
    try:
        scorer(ranker, ranker.universe).start()
    except NotReady as error:
        raise BadInput(
            f"{ranker} could not be started, so {Ranker.promoted(ranker.universe)} still serves. "
            "The site's log has the cause. Check the memory, or train it again."
        ) from error


@contextmanager
def _ending_trial(universe: Universe, account: Account | None) -> Iterator[None]:
    """A transaction that also ends the running A/B test.

    The test's logs are counted before the transaction opens, since live events cannot be stored while it lasts.
    """
    counted = _running_trial_with_result(universe)
    with transaction.atomic():
        if counted:
            _save_end(counted, account)
        end_trial(universe, account)  # Another may have started meanwhile.
        yield


def promote(ranker: Ranker, account: Account | None) -> None:
    universe = ranker.universe
    serving = Ranker.promoted(universe)
    if serving and serving != ranker:
        _start(ranker)
    with _ending_trial(universe, account):
        if Ranker.promoted(universe) != ranker:
            Promotion.objects.create(universe=universe, ranker=ranker)
            audit(account, "promoted", f"the ranker {ranker}", universe)


def roll_back(universe: Universe, account: Account) -> Ranker:
    """Serve the previous ranker again, and return it."""
    previous = Ranker.previous(universe)
    if not previous:
        raise BadInput("No other ranker served before this one.")
    _start(previous)
    with _ending_trial(universe, account):
        if Ranker.previous(universe) != previous:
            raise BadInput("Someone has just changed the rankers. Look at which one serves, and try again.")
        audit(account, "rolled back", f"from the ranker {Ranker.promoted(universe)} to {previous}", universe)
        # There may be several later promotions, where a ranker that served between them has been deleted.
        restored = previous.promotions.latest("pk")
        universe.promotions.filter(pk__gt=restored.pk).delete()
    return previous


def start_trial(challenger: Ranker, share: float, account: Account) -> Trial:
    universe = challenger.universe
    _champion_for(challenger)  # Refuses a test with no champion, before the wait for the start.
    _start(challenger)
    try:
        with transaction.atomic():
            champion = _champion_for(challenger)  # Again, since starting took a while.
            trial = universe.trials.create(
                champion=champion,
                champion_name=str(champion),
                challenger=challenger,
                challenger_name=str(challenger),
                share=share,
            )
    except IntegrityError:
        raise BadInput("A test is running already. End it first.") from None
    audit(account, "tested", str(trial), universe)
    return trial


def _champion_for(challenger: Ranker) -> Ranker:
    champion = Ranker.promoted(challenger.universe)
    if not champion or champion == challenger:
        raise BadInput("A test needs two rankers: one that serves, and another to challenge it.")
    return champion


def end_trial(universe: Universe, account: Account | None) -> Trial | None:
    """End the running A/B test and return it, or None if there is none."""
    if trial := _running_trial_with_result(universe):
        _save_end(trial, account)
    return trial


def _running_trial_with_result(universe: Universe) -> Trial | None:
    if trial := universe.trials.filter(ended_at=None).first():
        trial.result = outcome_of(trial)
    return trial


def _save_end(trial: Trial, account: Account | None) -> None:
    trial.ended_at = timezone.now()
    still_running = Trial.objects.filter(pk=trial.pk, ended_at=None)
    if still_running.update(ended_at=trial.ended_at, result=trial.result):
        audit(account, "ended", f"the A/B test of {trial}", trial.universe)


@transaction.atomic
def delete(ranker: Ranker, account: Account) -> None:
    if reason := ranker.reason_to_keep():
        raise BadInput(reason)
    audit(account, "deleted", f"the ranker {ranker}", ranker.universe)
    ranker.delete()


def own_ranker(account: Account, pk: int, right: str = "load") -> Ranker:
    """The ranker with this id, if the account holds `right` in its universe. Raises 404 or 403 otherwise."""
    ranker = get_object_or_404(access.of_universes(account, Ranker), pk=pk)
    access.require(account, right, ranker.universe)
    return ranker
