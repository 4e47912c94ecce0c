"""What `evaluate` and `tune` share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from moderator.atomic import check_writable
from moderator.cli.terminal import say, say_failures

if TYPE_CHECKING:
    from moderator.evaluation.outcomes import Labelled
    from moderator.files import ReadOptions


def read_labelled(files: Sequence[str], options: "ReadOptions") -> tuple["Labelled", bool]:
    """The posts, and whether any row failed."""
    from moderator.evaluation.outcomes import Labelled
    from moderator.files import read_examples

    read = read_examples(files, options)
    say_failures(read.failures)
    if read.failures or read.unlabelled:
        say(f"Rows left out: {len(read.failures):,} that could not be read, {read.unlabelled:,} with no label.")
    posts = Labelled.of(read.examples)
    if automatic := int((posts.judged & ~posts.corpus.representative).sum()):
        say(f"Too few labels are a person's, so {automatic:,} automatic ones count too. The figures will flatter.")
    return posts, bool(read.failures)


def output_option_check(*suffixes: str) -> Callable[[click.Context, click.Parameter, Path | None], Path | None]:
    """Refuse, before a long run, a name that cannot be written or that may be a file of posts."""

    def check(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
        if path and path.suffix.lower() not in suffixes:
            raise click.BadParameter(f"give a name that ends in {suffixes[0]}")
        if path:
            check_writable(path)
        return path

    return check
