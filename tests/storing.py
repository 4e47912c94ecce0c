"""Putting posts into a store in few words."""

from typing import NamedTuple

from moderator.post import Label, Post


class Sample(NamedTuple):
    id: str
    text: str
    link: str | None = None
    time: float | None = None
    label: Label | None = None


def save_samples(store, site, samples=(), **options):
    samples = list(samples)
    posts = {sample.id: Post(sample.text, link=sample.link, time=sample.time) for sample in samples}
    return store.posts.save(site, posts, labels={sample.id: sample.label for sample in samples}, **options)
