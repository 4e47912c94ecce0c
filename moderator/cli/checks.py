"""What `moderator check` tries, part by part."""

import stat
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from moderator.api import Moderator
from moderator.classifier.recipes import load_recipe, recipe_names
from moderator.config import Config, home
from moderator.errors import ModeratorError
from moderator.forums.checking import check_actions, check_site
from moderator.forums.sites import load_sites
from moderator.moderation.alerting import address_faults, send_test_alert
from moderator.moderation.settings import ActionSettings, AlertSettings
from moderator.nightly.retrain import RetrainSettings
from moderator.server.keys import KeyFile
from moderator.server.settings import ServerSettings
from moderator.store import describe_store

Check = Callable[[], str]  # says what it found, or raises what is wrong


def run_checks(db: str | None, send_alert: bool) -> Iterator[dict[str, str]]:
    """One record for each part. A part's failure does not stop the others."""
    config = Config.load()
    yield _outcome("settings", lambda: _settings(config))
    yield _outcome("model", lambda: _model(None))
    yield _outcome("store", lambda: describe_store(db))
    yield _outcome("server", _server)
    yield _outcome("retrain", lambda: _retrain(config))
    for section, list_checks in ("sites", _site_checks), ("actions", _action_checks):
        try:
            yield from (_outcome(part, check) for part, check in list_checks(config).items())
        except ModeratorError as error:
            yield _record(section, "failed", str(error))
    yield _outcome("alerts", lambda: _alerts(config, send_alert))


def _record(part: str, result: str, detail: str) -> dict[str, str]:
    return {"part": part, "result": result, "detail": detail}


def _outcome(part: str, check: Check) -> dict[str, str]:
    try:
        return _record(part, "ok", check())
    except (ModeratorError, OSError) as error:
        return _record(part, "failed", str(error))


def _settings(config: Config) -> str:
    _ = config.scoring
    if not config.path.exists():
        return f"there is no {config.path}, so the defaults apply; `moderator init` writes one"
    is_private = not config.path.stat().st_mode & stat.S_IROTH
    return f"{config.path}" + ("" if is_private else "; other users can read it, so chmod 600 it if it holds secrets")


def _model(path: Path | None) -> str:
    moderator = Moderator.load(path, settings={})
    has_categories = moderator.score("準備", all_categories=True)["categories"]
    return f"{moderator.path}" + ("" if has_categories else "; it has no categories: see `moderator status`")


def _server() -> str:
    settings = ServerSettings.load()
    settings.address()
    for path in settings.attribute_models.values():
        _model(path)
    keys = [key.name for key in KeyFile().by_digest().values() if not key.revoked] + ["a shared one"] * bool(
        settings.key
    )
    return f"{settings.host}, port {settings.port}; keys: {', '.join(keys) or 'none yet'}"


def _retrain(config: Config) -> str:
    recipe = config.get("retrain", RetrainSettings, RetrainSettings()).recipe
    if recipe is None:
        return "with the current model's recipe"
    name = recipe if recipe in recipe_names() else str(home() / recipe)
    return f"with the recipe {load_recipe(name).name}"


def _site_checks(config: Config) -> dict[str, Check]:
    return {f"site {site.name}": partial(check_site, site) for site in load_sites(config)}


def _action_checks(config: Config) -> dict[str, Check]:
    by_site = config.get("actions", dict[str, ActionSettings], {})
    return {f"actions of {site}": partial(check_actions, settings) for site, settings in by_site.items()}


def _alerts(config: Config, send: bool) -> str:
    settings = config.get("alerts", AlertSettings, AlertSettings())
    if not settings.urls:
        return "there is no address, so nobody is told of urgent posts"
    if faults := list(filter(None, send_test_alert(settings) if send else address_faults(settings))):
        raise ModeratorError("; ".join(faults))
    return f"addresses {'that took a test message' if send else 'that look right, untried'}: {len(settings.urls)}"
