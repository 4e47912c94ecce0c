"""Whether the libraries that draw figures and pages are installed."""

from importlib.util import find_spec

INSTALL = 'install the plots extra: run pip install ".[plots]" in the checkout'


def has_plots() -> bool:
    return all(find_spec(library) for library in ("jinja2", "matplotlib"))
