"""Ways that files are written, from idioms.txt.

An idiom defines the kernel `k`, or has a line `use: EXPRESSION`, which becomes a kernel that makes a tile of
that size. Where its title ends in "(unknown)", we may be silent on a wrong `SIZE`.
"""

import re
from pathlib import Path

from support.project import HEADER

_KERNEL = "@ct.kernel\ndef k(X):\n    ct.store(X, (0,), ct.zeros((\\1,), X.dtype))"
_, *_PARTS = re.split(r"^=== (.*)\n", Path(__file__).with_suffix(".txt").read_text(), flags=re.M)
IDIOMS = dict(zip(_PARTS[::2], _PARTS[1::2], strict=True))


def files_of(title, size):
    text = re.sub(r"^use: (.*)", _KERNEL, re.sub(r"\bSIZE\b", str(size), IDIOMS[title]), flags=re.M)
    first, *parts = re.split(r"^--- (.*)\n", text, flags=re.M)
    files = dict(zip(parts[::2], parts[1::2], strict=True)) or {"main.py": first}
    if "ct." in files["main.py"] and not re.search(r"^ct = |as ct$", files["main.py"], re.M):
        files["main.py"] = HEADER + files["main.py"]
    return files
