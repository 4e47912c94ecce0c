"""What /metrics reports. No label takes its value from a request, so their number is bounded."""

from collections.abc import Sequence
from functools import cache

from prometheus_client import CONTENT_TYPE_LATEST, Counter, Gauge, Histogram, Info, generate_latest

from moderator.server.last_good import config_fault, loaded_moderator
from moderator.verdicts import VERDICTS, Result

CONTENT_TYPE = CONTENT_TYPE_LATEST
_BUCKETS = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10  # in seconds

_requests = Counter("moderator_requests", "Requests answered.", ["route", "status"])
_seconds = Histogram("moderator_request_seconds", "Time taken to answer.", ["route"], buckets=_BUCKETS)
_posts = Counter("moderator_posts_scored", "Posts scored through the APIs.", ["verdict"])
_by_verdict = {verdict: _posts.labels(verdict) for verdict in (*VERDICTS, "error")}
_model = Info("moderator_model", "The model in use.")
_stale = Gauge("moderator_reload_failing", "1 while a new model or config.toml cannot be read.")


@cache
def _series(route: str, status: int) -> tuple[Counter, Histogram]:
    return _requests.labels(route, status), _seconds.labels(route)


def count_request(route: str, status: int, seconds: float) -> None:
    requests, times = _series(route, status)
    requests.inc()
    times.observe(seconds)


def count_results(results: Sequence[Result]) -> None:
    verdicts = [result.get("verdict", "error") for result in results]
    for verdict in set(verdicts):
        _by_verdict[verdict].inc(verdicts.count(verdict))


def exposition() -> bytes:
    _model.info({"id": loaded_moderator(None).model_id})
    _stale.set(config_fault() is not None)
    return generate_latest()
