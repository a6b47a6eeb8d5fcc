"""Draws docs/overview.png, by running the README's example."""

import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

HOME = Path(__file__).resolve().parents[1]

if __name__ == "__main__":
    example = re.findall(r"^```python\n(.*?)^```$", (HOME / "README.md").read_text(encoding="utf-8"), re.M | re.S)[0]
    names: dict[str, Any] = {}
    with TemporaryDirectory() as folder, chdir(folder):
        exec(example, names)
    names["study"].plot().savefig(HOME / "docs" / "overview.png", dpi=100)
