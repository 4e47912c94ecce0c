"""Errors in Perspective's form, with its wording where clients may match on it."""

from moderator.server.wire import Refusal

WRONG_KEY = "API key not valid. Please pass a valid API key."
NO_KEY = "The request is missing a valid API key."

_TYPE = "type.googleapis.com/google.commentanalyzer.v1alpha1.Error"
_STATUSES = {403: "PERMISSION_DENIED", 404: "NOT_FOUND", 500: "INTERNAL", 503: "UNAVAILABLE"}
_ATTRIBUTES = frozenset(
    {"TOXICITY", "SEVERE_TOXICITY", "IDENTITY_ATTACK", "INSULT", "PROFANITY", "THREAT", "SEXUALLY_EXPLICIT"}
    | {"FLIRTATION", "TOXICITY_FAST", "ATTACK_ON_AUTHOR", "ATTACK_ON_COMMENTER", "INCOHERENT", "INFLAMMATORY"}
    | {"LIKELY_TO_REJECT", "OBSCENE", "SPAM", "UNSUBSTANTIAL"}
)


def is_perspective(path: str) -> bool:
    return path.startswith(("/v1alpha1/", "/$discovery/"))


def invalid(message: str, kind: str = "INVALID_REQUEST", **details: object) -> Refusal:
    return Refusal(400, message, {"errorType": kind, **details})


def unsupported(attribute: str, languages: list[str]) -> Refusal:
    """What Perspective said when it had no model for an attribute in a language, or did not know the name."""
    if attribute.removesuffix("_EXPERIMENTAL") not in _ATTRIBUTES:
        return invalid(f"Unknown requested attribute: {attribute}")
    return invalid(
        f"Attribute {attribute} does not support request languages: {','.join(languages)}",
        "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
        languageNotSupportedByAttributeError={"detectedLanguages": languages, "attribute": attribute},
    )


def error_body(refusal: Refusal) -> dict[str, object]:
    code = refusal.status
    error = {"code": code, "message": refusal.message, "status": _STATUSES.get(code, "INVALID_ARGUMENT")}
    details = {"errorType": "INVALID_REQUEST"} if refusal.details is None and code == 400 else refusal.details
    return {"error": error | ({"details": [{"@type": _TYPE, **details}]} if details else {})}
