"""The API's rate limits, counted in the cache that all site processes share."""

import logging
import time
from contextvars import ContextVar

from django.http import HttpRequest
from ninja.throttling import UserRateThrottle
from redis import RedisError

RETRY_CACHE_SECONDS = 5
logger = logging.getLogger(__name__)
# django-ninja asks for the wait in a second call, and all threads share the throttle.
_window_end: ContextVar[float] = ContextVar("window_end")


class AccountThrottle(UserRateThrottle):
    """A fixed window for each account, which opens with its first request.

    The base class rewrites a list of times on each request. That loses concurrent requests, and is slow at 60,000.
    """

    num_requests: int
    duration: int

    def __init__(self, scope: str, rate: str) -> None:
        super().__init__(rate)
        self.scope = scope
        self.retry_cache_at = 0.0

    def allow_request(self, request: HttpRequest) -> bool:
        if time.monotonic() < self.retry_cache_at:
            return True
        key = str(self.get_cache_key(request))
        try:
            if self._count(key) <= self.num_requests:
                return True
            _window_end.set(self.cache.get(f"{key}_end", 0))
        except (RedisError, OSError) as error:
            # Serving matters more than its limit, and must not wait for a timeout on every request.
            logger.warning("The API's requests cannot be counted just now: %s", type(error).__name__)
            self.retry_cache_at = time.monotonic() + RETRY_CACHE_SECONDS
            return True
        return False

    def wait(self) -> float:
        return max(1, _window_end.get() - time.time())

    def _count(self, key: str) -> int:
        """Count this request, and return how many the account's window now holds."""
        try:
            count = self.cache.incr(key)
        except ValueError:  # No window is open, unless another request has just opened one.
            opened_here = self.cache.add(key, 1, timeout=self.duration)
            count = 1 if opened_here else self.cache.incr(key)
        if count == 1:
            # A key that expires in the middle of `incr` comes back from Redis with no expiry.
            self.cache.touch(key, self.duration)
            self.cache.set(f"{key}_end", time.time() + self.duration, self.duration)
        return count
