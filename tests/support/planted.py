"""Correct programs, and the changes that their comments describe.

`# bug RULE: OLD => NEW` plants a bug that the rule must report on the next line of code, and
`# fine: OLD => NEW` makes a change that does no harm. OLD is replaced at the first place from that line to
the end of its function, or else at the last place before. ` && ` joins several replacements.
"""

import re
from pathlib import Path
from typing import NamedTuple

PROGRAMS = sorted((Path(__file__).parents[1] / "cases" / "programs").glob("*.py"))
_CHANGE = re.compile(r" *# (?:bug (\S+)|fine): (.*)\n")


class Variant(NamedTuple):
    name: str
    text: str
    rule: str | None  # None for a correct program.
    line: int


def variants(path):
    """The program as it stands, then each change. All lose these comments."""
    text, changes = "", []
    for number, line in enumerate(path.read_text().splitlines(keepends=True), 1):
        if change := _CHANGE.fullmatch(line):
            changes.append((number, len(text), *change.groups()))
        else:
            text += line
    yield Variant(path.stem, text, None, 0)
    for number, start, rule, replacements in changes:
        yield Variant(
            f"{path.stem}:{number}", _changed(text, start, replacements), rule, text.count("\n", 0, start) + 1
        )


def _changed(text, start, replacements):
    for replacement in replacements.split(" && "):
        old, _, new = (part.strip() for part in replacement.partition("=>"))
        end = text.find("\n\n\n", start)
        at = text.find(old, start, None if end < 0 else end)
        at = at if at >= 0 else text.rindex(old, 0, start)
        text = text[:at] + new + text[at + len(old) :]
        start += (len(new) - len(old)) * (at < start)
    return text


def with_fixes(text, fixes):
    starts = [0, *(match.end() for match in re.finditer("\n", text))]
    for span, new in sorted({edit for fix in fixes for edit in fix.edits}, reverse=True):
        start, end = starts[span.line - 1] + span.column - 1, starts[span.end_line - 1] + span.end_column - 1
        text = text[:start] + new + text[end:]
    return text
