"""Labelling by stop words, and forgetting posts."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from moderator.clues.lexicon import Lexicon
from moderator.clues.term_search import always_harmful_terms
from moderator.config import Config
from moderator.post import Label, LabelSource, taught_text
from moderator.store import Batch, Store, StoredPost


class Mark(NamedTuple):
    """A change to a post's stop-word label: with no terms, its mark is withdrawn."""

    post: StoredPost
    terms: list[str]


def label_by_stop_words(
    store: Store, *, site: str | None = None, dry_run: bool = False, report: Callable[[str], None] = lambda _: None
) -> Iterator[Mark]:
    """Mark the posts that hold an always-harmful term, and withdraw the marks that no longer hold.

    The work is done as the changes are taken from the iterator. Posts that a person labelled get no new mark.
    """
    settings = Config.load().scoring.stop_words
    batch, seen = Batch.start(LabelSource.STOP_WORD, "stop-words"), 0
    marks = defaultdict(list)
    for entry, number in store.labels.standing(source=LabelSource.STOP_WORD, site=site).items():
        marks[number].append(entry)
    for page in store.posts.pages(site):
        changes = []
        cleared = store.labels.cleared(post.number for post in page if post.label is None)
        found = always_harmful_terms([taught_text(post.text, post.title) for post in page], Lexicon.bundled(), settings)
        for post, terms in zip(page, found, strict=True):
            judged = post.number in cleared or (post.source is not None and post.source.is_human)
            due = not judged and (post.number not in marks or post.edited)
            if due if terms else post.number in marks:
                changes.append(Mark(post, terms))
        if changes and not dry_run:
            with store.db.transaction():
                store.labels.withdraw(entry for post, _ in changes for entry in marks.get(post.number, ()))
                store.labels.give(batch, {post.number: Label.HARMFUL for post, terms in changes if terms})
        yield from changes
        seen += len(page)
        report(f"Searched {seen:,} posts for stop words")


def forget(store: Store, posts: Sequence[tuple[str, str]], report: Callable[[str], None] = lambda _: None) -> None:
    """Erase posts, by site and id, with all that belongs to them. It also finishes what a killed call left."""
    store.posts.forget(posts)
    report("Waiting for the run in progress, if any")
    with store.run_lock(wait=True):
        report("Removing counts and text")
        store.dictionary.purge()
        store.db.scrub()
