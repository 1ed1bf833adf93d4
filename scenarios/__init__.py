"""The bundled scenario files and their weights."""

from pathlib import Path

FOLDER = Path(__file__).parent
WEIGHTS = FOLDER / "weights"


def bundled() -> dict[str, Path]:
    """Each bundled scenario's file, by name."""
    return {path.stem: path for path in sorted(FOLDER.glob("*.toml"))}
