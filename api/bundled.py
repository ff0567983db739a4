"""The examples that come with adaptnet."""

from pathlib import Path

FOLDER = Path(__file__).parent / "examples"


def examples() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.toml"))}
