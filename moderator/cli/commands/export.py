import json
import os
from pathlib import Path

import click

from moderator.cli.options import db_option
from moderator.cli.terminal import progress, say
from moderator.errors import ModeratorError


@click.command("export")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="A .jsonl, .jsonl.gz or .json file to write.")
@click.option("--force", is_flag=True, help="Replace a file that is not an export.")
@click.option("--site", metavar="NAME", help="Only this site's posts.")
@db_option
def command(output: Path | None, force: bool, site: str | None, db: str | None) -> None:
    """Write the store's posts, with their labels and actions, as JSON Lines.

    \b
    moderator export -o backup.jsonl.gz
    """
    import sys

    import msgspec

    from moderator.files.writing import TABLE_FORMATS, check_output, open_output, output_format
    from moderator.store import Store
    from moderator.store.exporting import exported_pages

    if output_format(output) in TABLE_FORMATS:
        raise ModeratorError("a table cannot hold the labels' history: end the name with .jsonl, .jsonl.gz or .json")
    if output:
        check_output(output, [], force, "an export")
    usual_mask = os.umask(0o077)  # the file is as private as the store
    click.get_current_context().call_on_close(lambda: os.umask(usual_mask))
    total = 0
    with Store.open(db) as store:
        if site is not None:
            store.posts.check_site(site)
        # Cron often runs with another environment, and so with another, empty store.
        if output and output.is_file() and output.stat().st_size and not store.posts.recent(1):
            raise ModeratorError(f"{store.name} is empty, so {output} is left as it is")
        on_terminal = output is None and sys.stdout.isatty()
        with open_output(output) as write, progress() as report:
            for page in exported_pages(store, site):
                lines = msgspec.json.Encoder().encode_lines(page)
                write(_escaped(lines) if on_terminal else lines)
                total += len(page)
                report(f"Exported {total:,} posts")
    say(f"Exported {total:,} posts from {store.name}")


def _escaped(lines: bytes) -> bytes:
    """JSON leaves raw some characters that a terminal obeys."""
    return "".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in lines.decode()).encode()
