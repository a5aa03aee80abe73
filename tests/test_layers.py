"""Imports point down the list in docs/architecture.md."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src" / "passerby"


def test_imports_point_down_the_documented_list():
    table = (ROOT / "docs" / "architecture.md").read_text().partition("## Layout")[2].partition("\n## ")[0]
    rows = [re.findall(r"`(\w+)(?:/|\.py)`", row.split("|")[1]) for row in table.splitlines() if row.startswith("| `")]
    depth = {name: number for number, names in enumerate(rows) for name in names}
    upwards = []
    for path in SOURCE.rglob("*.py"):
        own = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())) if not own.startswith("__") else ():
            if isinstance(node, ast.ImportFrom) and node.module.startswith("passerby."):
                other = node.module.split(".")[1]
                if depth.get(other, len(rows)) < depth.get(own, len(rows)):
                    upwards.append(f"{path.relative_to(SOURCE)} imports {node.module}")
    assert len(rows) > 10
    assert upwards == []
