"""A visitor's own address, where a proxy stands between them and the site."""

import logging
from collections.abc import Iterable
from functools import lru_cache
from ipaddress import ip_address, ip_network
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings
from waitress.proxy_headers import proxy_headers_middleware

logger = logging.getLogger(__name__)


def behind_proxy(application: WSGIApplication) -> WSGIApplication:
    """Wrap the application so that X-Forwarded-For is believed only from the networks in LOOKALIKE_PROXY.

    Waitress has a setting for this, but it takes one address, and a load balancer has several.
    """
    try:
        networks = [ip_network(proxy, strict=False) for proxy in settings.PROXIES]
    except ValueError as error:
        raise SystemExit(f"LOOKALIKE_PROXY must list addresses or networks, such as 10.0.0.0/24: {error}.") from None
    proxied = proxy_headers_middleware(application, trusted_proxy="*", trusted_proxy_headers={"x-forwarded-for"})
    direct = proxy_headers_middleware(application)

    def route(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        peer = ip_address(environ["REMOTE_ADDR"])
        if any(peer in network for network in networks):
            return proxied(environ, start_response)
        if "HTTP_X_FORWARDED_FOR" in environ:
            _warn_once(str(peer))
        return direct(environ, start_response)

    return route


@lru_cache(maxsize=1000)
def _warn_once(peer: str) -> None:
    logger.warning("X-Forwarded-For from %s is ignored. If that is your proxy, name it in LOOKALIKE_PROXY.", peer)
