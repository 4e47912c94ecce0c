"""Writes docs/commands.md from the commands' own help."""

from pathlib import Path

import click

from moderator.cli import cli

PAGE = Path(__file__).parent.parent / "docs" / "commands.md"


def sections(command, name, parent=None):
    context = click.Context(command, parent, name, terminal_width=100, help_option_names=["-h", "--help"])
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from sections(command.get_command(context, child), child, context)


def reference():
    return "\n".join(["# Commands\n\nThis page is generated from `--help`.\n", *sections(cli, "moderator")])


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
