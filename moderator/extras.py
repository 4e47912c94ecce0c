"""What to tell a user who lacks one of the package's extras."""

import shlex
import sys
from importlib.metadata import requires


def how_to_install(extra: str) -> str:
    """The command names the extra's libraries, so it is right wherever this package came from."""
    requirements = (requirement.partition(";") for requirement in requires("moderator") or ())
    libraries = [library.strip() for library, _, marker in requirements if extra in shlex.split(marker)]
    return f"install the {extra} extra with: {shlex.join([sys.executable, '-m', 'pip', 'install', *libraries])}"
