"""An audience in brief, for its page, its printed summary and the API. It is here since it lists exports and tests."""

from collections.abc import Iterable
from dataclasses import dataclass

from audiences.core.accounts.models import Account
from audiences.expansions.definition import Clause, definition_of
from audiences.expansions.figures import update_figures
from audiences.expansions.models import Audience
from audiences.exports.models import Export
from audiences.exports.money import MoneyForm
from audiences.lift.models import LiftTest
from audiences.universes import access
from audiences.universes.customers import customers_of
from workers.core.manifest import Summary
from workers.exports.size import Size
from workers.segments.portrait import Line, portrait

LATEST_EXPORTS = 5
LATEST_TESTS = 3


@dataclass(frozen=True)
class AudienceSummary:
    people: int | None
    verdict: str
    explanation: str
    portrait: list[Line]
    money: Summary | None
    definition: list[Clause]
    # The latest of those that the account may see, and how many there are in all.
    exports: list[Export]
    export_count: int
    tests: list[LiftTest]
    test_count: int

    @classmethod
    def of(cls, account: Account, audience: Audience, report: Summary) -> "AudienceSummary":
        """`report` is as this account sees it."""
        update_figures(audience)
        exports = access.visible(account, Export).filter(audience=audience).select_related("folder", "account")
        tests = access.visible(account, LiftTest).filter(audience=audience)
        return cls(
            people=audience.figures["people"],
            verdict=report["verdict"],
            explanation=report["explanation"],
            portrait=portrait(customers_of(audience.universe), audience.stored_ranking(), Size.parse(audience.size)),
            money=MoneyForm(account, audience, data={}).figures(),
            definition=definition_of(account, audience, report),
            exports=list(exports[:LATEST_EXPORTS]),
            export_count=exports.count(),
            tests=list(tests[:LATEST_TESTS]),
            test_count=tests.count(),
        )


def latest_tests(account: Account, audiences: Iterable[Audience]) -> dict[int | None, LiftTest]:
    """By the audience's id, the latest of its tests that this account may see."""
    tests = access.visible(account, LiftTest).filter(audience__in=[audience.pk for audience in audiences])
    return {test.audience_id: test for test in tests.order_by("pk")}
