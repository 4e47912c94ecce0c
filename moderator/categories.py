"""The kinds of harm that a post can be flagged for."""

from moderator.errors import ModeratorError

# In order of urgency.
CATEGORIES = (
    "violence",
    "self_harm",
    "personal_data",
    "illicit",
    "defamation",
    "spam",
    "hate",
    "harassment",
    "sexual",
    "other",  # a forum's own rules: the bundled model does not have it
    "profanity",
)
URGENT = frozenset({"violence", "self_harm"})
# A post's overall `score` is the probability that it belongs to one of these.
OVERALL = ("violence", "hate", "harassment", "sexual")


def checked_category(name: str) -> str:
    if name not in CATEGORIES:
        raise ModeratorError(f"there is no category {name!r}; the categories are {', '.join(CATEGORIES)}")
    return name
