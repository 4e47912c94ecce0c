from typing import TYPE_CHECKING

import click

from moderator.cli import SOME_ROWS_FAILED
from moderator.cli.options import db_option, reading_options
from moderator.cli.sending import send_waiting
from moderator.cli.terminal import progress, say, show_records
from moderator.post import Label

if TYPE_CHECKING:
    from moderator.files import ReadOptions


@click.command("import")
@click.argument("files", nargs=-1, required=True)
@click.option("--site", metavar="NAME", help="The site that the ids belong to. Default: each file's name.")
@click.option("--label", type=click.Choice([label.value for label in Label]), help="Give every post this label.")
@click.option("--by", metavar="NAME", help="The labels' author. Default: each file's name.")
@click.option("--allow-edits", is_flag=True, help="Accept many known ids with other text as edits.")
@click.option("--random-sample", is_flag=True, help="The posts were drawn at random, so they may set the thresholds.")
@reading_options
@db_option
def command(
    files: tuple[str, ...],
    site: str | None,
    label: str | None,
    by: str | None,
    allow_edits: bool,
    random_sample: bool,
    options: "ReadOptions",
    db: str | None,
) -> None:
    """Put posts and their labels into the store.

    \b
    moderator import removed.csv --site my-forum --label harmful
    """
    from dataclasses import asdict

    from moderator.moderation.importing import import_files
    from moderator.store import Store

    with Store.open(db) as store, progress() as report:
        imported = import_files(
            store,
            files,
            options,
            site=site,
            label=Label(label) if label else None,
            labeller=by,
            allow_edits=allow_edits,
            random_sample=random_sample,
            on_failure=say,
            report=report,
        )
        send_waiting(store)
    show_records([asdict(imported) | {"batches": " ".join(imported.batches) or None}])
    if imported.failed:
        raise SystemExit(SOME_ROWS_FAILED)
