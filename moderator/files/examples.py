"""Labelled files as training examples."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from moderator.files.columns import GROUP
from moderator.files.reading import read_rows
from moderator.files.rows import ReadOptions
from moderator.post import MAX_POST_BYTES, Example, Label, LabelSource, taught_text

_AUTOMATIC = [source.value for source in LabelSource if not source.is_human]


class LabelledPosts(NamedTuple):
    examples: list[Example]
    failures: list[str]  # each names its file and line
    unlabelled: int


def read_examples(paths: Iterable[str | Path], options: ReadOptions, default: Label | None = None) -> LabelledPosts:
    """`default` is the label of rows that have none."""
    examples: list[Example] = []
    failures: list[str] = []
    unlabelled = 0
    for rows in read_rows(paths, replace(options, fields=("title", "name"))):
        records = rows.records()
        labels = [label or default for label in rows.labels(records)]
        # In any other file, a column called `allowed` is more likely a yes or a no.
        is_export = all("label_source" in record for record in records if "allowed" in record)
        categories, allowed = rows.categories(records), rows.categories(records if is_export else [], "allowed")
        group_column = next(iter(GROUP.candidates({name: 0 for record in records for name in record}, None)), "group")
        for position, (post, label, record) in enumerate(zip(rows.posts, labels, records, strict=True)):
            text = taught_text(post.text, post.title)
            if len(text.encode()) > MAX_POST_BYTES:
                rows.fail(position, f"the post is over the limit of {MAX_POST_BYTES // 1_000_000} MB")
            if position in rows.errors:
                failures.append(rows.errors[position])
            elif label is None:
                unlabelled += 1
            else:
                group = None if record.get(group_column) in (None, "") else str(record[group_column])
                by_person = record.get("label_source") not in _AUTOMATIC
                named = () if label is Label.HARMLESS else categories[position]
                examples.append(
                    Example(text, label, group, by_person, categories=named, allowed=allowed[position], name=post.name)
                )
    return LabelledPosts(examples, failures, unlabelled)
