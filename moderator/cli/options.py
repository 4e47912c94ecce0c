"""Options that several commands share."""

import functools
from collections.abc import Callable
from typing import Any

import click

_READING = {
    "text_column": click.option("--text-column", metavar="NAME", help="The column or JSON key that holds the post."),
    "id_column": click.option("--id-column", metavar="NAME", help="The column or JSON key that holds its id."),
    "label_column": click.option("--label-column", metavar="NAME", help="The column or JSON key that holds its label."),
    "encoding": click.option("--encoding", metavar="NAME", help="The files' encoding, such as utf-8 or cp932."),
    "html": click.option("--html", is_flag=True, help="The posts are HTML: read their text."),
    "format": click.option(
        "--format",
        type=click.Choice(["jsonl", "json", "csv", "tsv", "xlsx", "text", "dat"], case_sensitive=False),
        help="The input's format, if its name or first lines mislead.",
    ),
    "delimiter": click.option(
        "--delimiter",
        metavar="CHARACTER",
        callback=lambda _context, _option, value: _one_character(value),
        help="What separates cells, if not a comma, tab, semicolon or bar.",
    ),
    "no_header": click.option("--no-header", is_flag=True, help="The table has no header: its columns are 1, 2, …"),
    "sheet": click.option("--sheet", metavar="NAME", help="The sheet to read, if several hold posts."),
}

db_option = click.option(
    "--db",
    metavar="URL",
    envvar="MODERATOR_DB",
    show_envvar=True,
    help="The store, such as mysql://user:password@host/database. Default: config.toml's, or SQLite.",
)


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options for reading files. The command gets them as one argument, `options: ReadOptions`."""

    @functools.wraps(command)
    def with_options(*arguments: Any, **values: Any) -> Any:
        from moderator.files import ReadOptions

        options = ReadOptions(**{name: values.pop(name) for name in _READING})
        return command(*arguments, options=options, **values)

    decorated: Callable[..., Any] = with_options
    for option in reversed(_READING.values()):
        decorated = option(decorated)
    return decorated


def _one_character(value: str | None) -> str | None:
    value = "\t" if value in ("tab", r"\t") else value
    if value is not None and (len(value) != 1 or value in '"\r\n'):
        raise click.BadParameter("give one character, or the word tab")
    return value
