import click

from moderator.cli import SOME_ROWS_FAILED
from moderator.cli.options import db_option
from moderator.cli.terminal import show_records


@click.command("check")
@click.option("--no-alert", is_flag=True, help="Send no test message: only see that alert addresses are well formed.")
@db_option
def command(no_alert: bool, db: str | None) -> None:
    """Try each site, action and alert in config.toml, and say what is wrong.

    \b
    moderator check

    It stores nothing, and changes nothing on a forum. Each webhook gets a ping, and each alert address a test
    message. Exits 1 if any part fails.
    """
    from moderator.cli.checks import run_checks

    records = list(run_checks(db, send_alert=not no_alert))
    show_records(records)
    if any(record["result"] == "failed" for record in records):
        raise SystemExit(SOME_ROWS_FAILED)
