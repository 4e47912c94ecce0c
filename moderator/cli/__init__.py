"""The `moderator` command. Each module in `commands` holds one subcommand, named `command`."""

import gc
import importlib
import os
import pkgutil
import sys
from typing import Any

import click

from moderator.cli import commands
from moderator.cli.terminal import printable
from moderator.errors import ModeratorError

SOME_ROWS_FAILED, NOTHING_DONE, OLD_MODEL_KEPT = 1, 2, 3
_INTERRUPTED, _PIPE_CLOSED = 130, 141


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name.rstrip("_") for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = "import_" if cmd_name == "import" else cmd_name
        command: click.Command = importlib.import_module(f"{commands.__name__}.{module}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # Otherwise Python complains again when it flushes standard output at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(_PIPE_CLOSED)
        except KeyboardInterrupt:
            ctx.exit(_INTERRUPTED)
        except (ModeratorError, OSError) as error:
            click.echo(f"moderator: {printable(str(error), keep_lines=True)}", err=True)
            ctx.exit(NOTHING_DONE)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="moderator")
def cli() -> None:
    """Find harmful posts on Japanese forums."""


def main() -> None:
    # Our parallelism is by process; BLAS's threads only cost start-up time, and LIBSVM's spin on a busy machine.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # batches make many small objects, and no cycles
    cli(prog_name="moderator")
