import sys
from datetime import datetime

import click

from moderator.cli.terminal import say, show_records


@click.group("models")
def command() -> None:
    """List the kept models, or go back to one.

    \b
    moderator models rollback
    """


@command.command("list")
def list_() -> None:
    """Show the kept models, newest first.

    \b
    moderator models list
    """
    from moderator.nightly.registry import kept_models

    models = kept_models()
    if not sys.stdout.isatty():
        show_records(models)
        return
    show_records(
        {
            "id": model["id"],
            "made": model["made"] and f"{datetime.fromisoformat(model['made']).astimezone():%m-%d %H:%M}",
            "recipe": model["recipe"],
            "labels": sum(model["counts"].values()) or None,
            "F1": model["figures"].get("f1"),
            "state": " ".join(state for state in ("current", "pinned", "baseline", "forced") if model[state]),
        }
        for model in models
    )


@command.command()
@click.argument("id")
def use(id: str) -> None:
    """Put a kept model in use, and pin it. The start of its id is enough.

    \b
    moderator models use bundled
    """
    _use(id)


@command.command()
def rollback() -> None:
    """Go back to the model before the current one, and pin it.

    \b
    moderator models rollback
    """
    _use(None)


@command.command()
def unpin() -> None:
    """Let `retrain` replace the current model again.

    \b
    moderator models unpin
    """
    from moderator.nightly import registry

    say("Unpinned: the next `moderator retrain` may replace the model." if registry.unpin() else "No model is pinned.")


def _use(name: str | None) -> None:
    from moderator.nightly import registry

    show_records([{"model": registry.use(name), "pinned": True}])
    say("It stays in use until `moderator models unpin`.")
