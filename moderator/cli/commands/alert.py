import click

from moderator.cli import SOME_ROWS_FAILED
from moderator.cli.terminal import say
from moderator.errors import ModeratorError


@click.command("alert")
@click.option("--test", is_flag=True, required=True, help="Send a test to each address. Exits 1 if one fails.")
def command(test: bool) -> None:
    """Try the addresses that alerts are sent to.

    \b
    moderator alert --test
    """
    from moderator.config import Config
    from moderator.moderation.alerting import send_test_alert
    from moderator.moderation.settings import ModerationSettings

    config = Config.load()
    settings = ModerationSettings.of(config).alerts
    if not settings.urls:
        raise ModeratorError(f"there is nowhere to send alerts: add `urls` under [alerts] in {config.path}")
    faults = send_test_alert(settings)
    for number, fault in enumerate(faults, 1):
        say(f"moderator: {fault}" if fault else f"Sent a test to alert address {number}")
    if any(faults):
        raise SystemExit(SOME_ROWS_FAILED)
