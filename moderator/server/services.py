"""What every route can use."""

from dataclasses import dataclass
from pathlib import Path

from fastapi import Request

from moderator.server.scoring import Scoring
from moderator.server.storage import Storage


@dataclass(frozen=True)
class Services:
    scoring: Scoring
    storage: Storage
    attribute_models: dict[str, Path]  # Perspective's attributes that have a model file of their own


def services(request: Request) -> Services:
    found: Services = request.scope["services"]
    return found
