"""`/health` for a load balancer, and `/metrics` for Prometheus."""

import hmac
import shutil
import time
from collections.abc import Callable, Iterator

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db.models import Count, Min
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from audiences.core import storage
from audiences.core.jobs.kinds import KINDS, QUEUES
from audiences.core.jobs.models import Job, Worker
from audiences.universes.models import Universe
from lookalike.celery import check_broker
from lookalike.middleware import View

REQUESTS = Histogram("lookalike_request_seconds", "Time until a response starts", ["view", "status"])


def timed(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        started = time.monotonic()
        response = get_response(request)
        view = request.resolver_match.view_name if request.resolver_match else "other"
        REQUESTS.labels(view, f"{response.status_code // 100}xx").observe(time.monotonic() - started)
        return response

    return middleware


def _works(check: Callable[[], object]) -> bool:
    try:
        return check() is not False
    except Exception:  # Each client library has its own, and the answer is the same.
        return False


def _has_files() -> bool:
    key = Universe.objects.values_list("identity__key", flat=True).first()
    return storage.has(key or "none") or not key


@login_not_required
def health(request: HttpRequest) -> HttpResponse:
    """Pages need only the database and the storage. Without the rest, jobs wait."""
    parts = {
        "database": _works(lambda: Job.objects.exists() or None),
        "storage": _works(_has_files),
        "broker": _works(check_broker),
        "workers": _works(lambda: set(Worker.alive().values_list("queue", flat=True)) >= QUEUES.keys()),
    }
    serving = parts["database"] and parts["storage"]
    status = "ok" if all(parts.values()) else "degraded" if serving else "down"
    return JsonResponse({"status": status, **parts}, status=200 if serving else 503)


class Work(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        jobs = GaugeMetricFamily("lookalike_jobs", "Jobs on record", labels=["kind", "status"])
        for kind, status, count in Job.objects.order_by().values_list("kind", "status").annotate(Count("pk")):
            jobs.add_metric([kind, status], count)
        workers = GaugeMetricFamily("lookalike_workers", "Live workers", labels=["queue"])
        waits = GaugeMetricFamily(
            "lookalike_queue_wait_seconds", "Age of the oldest job not yet begun", labels=["queue"]
        )
        for queue in QUEUES:
            workers.add_metric([queue], Worker.alive().filter(queue=queue).count())
            kinds = [name for name, kind in KINDS.items() if kind.queue == queue]
            since = Job.objects.filter(kind__in=kinds, status=Job.Status.QUEUED, attempt=0).aggregate(
                at=Min("created_at")
            )["at"]
            waits.add_metric([queue], (timezone.now() - since).total_seconds() if since else 0)
        free = shutil.disk_usage(settings.HOME).free
        yield from (jobs, workers, waits, GaugeMetricFamily("lookalike_disk_free_bytes", "Under the home", free))


@login_not_required
def metrics(request: HttpRequest) -> HttpResponse:
    sent = request.headers.get("Authorization", "")
    wanted = f"Bearer {settings.METRICS_TOKEN}"
    if not settings.METRICS_TOKEN or not hmac.compare_digest(sent.encode(), wanted.encode()):
        return HttpResponse("Send LOOKALIKE_METRICS_TOKEN as a bearer token.\n", "text/plain", status=401)
    (work := CollectorRegistry()).register(Work())
    return HttpResponse(generate_latest(REGISTRY) + generate_latest(work), CONTENT_TYPE_LATEST)
