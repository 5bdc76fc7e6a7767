"""Further conda environments, within the project's own."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".env"


def ensure_environment(name: str, specification: Path) -> Path:
    prefix = ENVIRONMENT / name
    script = 'root=$0; source "$root/scripts/environment.sh"; ensure_environment "$@"'
    subprocess.run(["bash", "-ec", script, ROOT, specification, prefix], check=True)
    return prefix
