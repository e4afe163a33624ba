"""The forms of an audience's sharing card, which any page may include."""

from django import template

from audiences.core.accounts.models import Account
from audiences.expansions.models import Audience
from audiences.expansions.sharing import SharingForm
from audiences.upkeep.handing_over import HandOverForm

register = template.Library()


@register.simple_tag
def sharing_form(audience: Audience) -> SharingForm:
    return SharingForm(audience)


@register.simple_tag
def hand_over_form(account: Account, audience: Audience) -> HandOverForm:
    return HandOverForm(account, audience)
