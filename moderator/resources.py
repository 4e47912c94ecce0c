"""Where the files that ship with the package are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# The wheel installs sql/ and models/ inside the package; a checkout keeps them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "models").is_dir() else _PACKAGE.parent

SQL = _ROOT / "sql"
MODELS = _ROOT / "models"
BUNDLED_MODEL = MODELS / "bundled.model"
CONFIG_TEMPLATE = _PACKAGE / "config_template.toml"
