"""Whether the libraries that draw figures and pages are installed."""

from importlib.util import find_spec


def has_plots() -> bool:
    return all(find_spec(library) for library in ("jinja2", "matplotlib"))
