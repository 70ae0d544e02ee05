"""The labels of the warnings on published packages. tests/published checks that the list is current."""

import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[2]
KERNELS = 350


def labelled():
    """Counts by rule, and by whether the warning is a real hazard or a real fault."""
    counts = Counter()
    for line in (ROOT / "tests" / "published" / "findings.txt").read_text().splitlines():
        _, severity, rule, _, label = line.split(" ", 4)
        assert label.startswith(("hazard: ", "false alarm: ", "rejected with ")), line
        counts[rule, not label.startswith("false alarm")] += severity == "warning"
    return counts


def test_warnings_are_few_and_nine_in_ten_are_real():
    counts = labelled()
    assert counts.total() < KERNELS / 4
    assert sum(count for (_, real), count in counts.items() if real) >= 0.9 * counts.total()


def test_page_gives_the_counts():
    rows = re.findall(r"^\| `([\w-]+)` \| (\d+) \| (\d+) \|$", (ROOT / "docs" / "rules.md").read_text(), re.M)
    counts = labelled()
    assert {rule: (int(warnings), int(real)) for rule, warnings, real in rows} == {
        rule: (counts[rule, True] + counts[rule, False], counts[rule, True]) for rule, _ in counts
    }
