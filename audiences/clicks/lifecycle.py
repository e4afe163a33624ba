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
    """A ranker gets no requests until it has answered one. Call it outside a transaction, since it takes seconds."""
    try:
        scorer(ranker, ranker.universe).start()
    except NotReady as error:
        raise BadInput(
            f"{ranker} could not be started, so {Ranker.promoted(ranker.universe)} still serves. "
            "The site's log has the cause. Check the memory, or train it again."
        ) from error


@contextmanager
def _ending_trial(universe: Universe, account: Account | None) -> Iterator[None]:
    """A transaction that also ends the running test. Its logs are counted first, or live events would wait for that."""
    counted = _running_trial_with_result(universe)
    with transaction.atomic():
        if counted:
            _save_end(counted, account)
        end_trial(universe, account)  # Another may have started meanwhile.
        yield


def promote(ranker: Ranker, account: Account | None) -> None:
    universe = ranker.universe
    if Ranker.promoted(universe) not in (None, ranker):
        _start(ranker)
    with _ending_trial(universe, account):
        if Ranker.promoted(universe) != ranker:
            Promotion.objects.create(universe=universe, ranker=ranker)
            audit(account, "promoted", f"the ranker {ranker}", universe)


def roll_back(universe: Universe, account: Account) -> Ranker:
    if not (previous := Ranker.previous(universe)):
        raise BadInput("No other ranker served before this one.")
    _start(previous)
    with _ending_trial(universe, account):
        if Ranker.previous(universe) != previous:
            raise BadInput("Someone has just changed the rankers. Look at which one serves, and try again.")
        audit(account, "rolled back", f"from the ranker {Ranker.promoted(universe)} to {previous}", universe)
        # There may be several, where a ranker that served between them has been deleted.
        universe.promotions.filter(pk__gt=previous.promotions.latest("pk").pk).delete()
    return previous


def start_trial(challenger: Ranker, share: float, account: Account) -> Trial:
    universe = challenger.universe
    _champion_for(challenger)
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
    """Returns the test that was running, if one was."""
    if trial := _running_trial_with_result(universe):
        _save_end(trial, account)
    return trial


def _running_trial_with_result(universe: Universe) -> Trial | None:
    if trial := universe.trials.filter(ended_at=None).first():
        trial.result = outcome_of(trial)
    return trial


def _save_end(trial: Trial, account: Account | None) -> None:
    trial.ended_at = timezone.now()
    if Trial.objects.filter(pk=trial.pk, ended_at=None).update(ended_at=trial.ended_at, result=trial.result):
        audit(account, "ended", f"the A/B test of {trial}", trial.universe)


@transaction.atomic
def delete(ranker: Ranker, account: Account) -> None:
    if reason := ranker.reason_to_keep():
        raise BadInput(reason)
    audit(account, "deleted", f"the ranker {ranker}", ranker.universe)
    ranker.delete()


def own_ranker(account: Account, pk: int, right: str = "load") -> Ranker:
    ranker = get_object_or_404(access.shared(account, Ranker), pk=pk)
    access.require(account, right, ranker.universe)
    return ranker
