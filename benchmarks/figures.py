"""Puts a benchmark's result in its place in docs/figures.md."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
PAGE = ROOT / "docs" / "figures.md"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def publish(name: str, markdown: str) -> None:
    """Print `markdown`, and write it between the page's two `<!-- name -->` marks."""
    print(markdown, end="\n\n", flush=True)
    mark = f"<!-- {name} -->"
    page, found = re.subn(
        f"{mark}.*?{mark}", lambda _: f"{mark}\n{markdown}\n{mark}", PAGE.read_text("utf-8"), flags=re.S
    )
    if not found:
        raise SystemExit(f"{PAGE} has no pair of {mark} marks")
    PAGE.write_text(page, "utf-8")
