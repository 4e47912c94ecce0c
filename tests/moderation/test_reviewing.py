import pytest

from moderator.moderation import reviewing
from moderator.moderation.reviewing import Reservations, Reviewer
from moderator.store import QueueFilter
from tests.store.test_queue import distinct_text, score


@pytest.fixture
def offer(store):
    """Six posts wait, of which the last two are `ok`."""
    score(store, {str(n): (distinct_text(n), 0.5 + n / 100 if n < 4 else 0.01 - n / 1000) for n in range(6)})
    reservations = Reservations()

    def offer(name):
        posts, _ = reservations.offer(store, Reviewer(name, name, None, True), [], QueueFilter())
        return [post.id for post in posts]

    return offer


def test_a_flagged_post_does_not_wait_in_reserve_while_a_colleague_is_free(offer):
    assert offer("a") == ["0", "1", "2", "3", "4"]
    assert offer("b") == ["3", "5"]
    assert offer("c") == ["2"]


def test_a_colleague_who_asks_during_the_query_gets_other_posts(offer, store, monkeypatch):
    query, theirs = store.queue.next, []

    def interrupted(*arguments, **options):
        monkeypatch.setattr(store.queue, "next", query)
        posts = query(*arguments, **options)
        theirs.extend(offer("b"))
        return posts

    monkeypatch.setattr(store.queue, "next", interrupted)
    assert (offer("a")[0], theirs[0]) == ("3", "0")


def test_a_page_that_has_gone_silent_loses_its_posts(offer, monkeypatch):
    monkeypatch.setattr(reviewing, "_RESERVED_SECONDS", -1)
    assert offer("a") == offer("b")
