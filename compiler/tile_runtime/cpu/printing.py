"""C's printf over tiles. A tile prints as nested lists, with the conversion applied to each element."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

from tile_compiler.dtypes import DType
from tile_compiler.ir.type_rules import CONVERSION
from tile_runtime.cpu.formats import Tile, numbers

_OPTIONS = re.compile(r"([-+ #0]*)(\d*)(?:\.(\d*))?")


def format_print(template: str, tiles: Sequence[Tile], dtypes: Sequence[DType]) -> str:
    """The tiles are one block's, in their full shapes."""
    pending = zip(tiles, dtypes, strict=True)

    def fill(conversion: re.Match[str]) -> str:
        if conversion[2] == "%":
            return "%"
        tile, dtype = next(pending)
        return _nested(numbers(tile, dtype).tolist(), conversion, dtype)

    return CONVERSION.sub(fill, template)


def _nested(item: Any, conversion: re.Match[str], dtype: DType) -> str:
    if isinstance(item, list):
        return f"[{', '.join(_nested(inner, conversion, dtype) for inner in item)}]"
    options = _OPTIONS.fullmatch(conversion[1])
    assert options is not None
    flags, width, letter = options[1], int(options[2] or 0), conversion[2]
    precision = None if options[3] is None else int(options[3] or 0)
    if letter in "diuoxXp":
        length = conversion[0][1 + len(conversion[1]) : -1]
        bitwidth = {"hh": 8, "h": 16}.get(length, max(dtype.bitwidth, 32))
        negative, prefix, digits = _integer(int(item), bitwidth, flags, precision, letter)
        zeros = precision is None
    else:
        negative, prefix, digits = _float(float(item), flags, precision, letter)
        zeros = math.isfinite(item)
    if letter not in "uoxXp":
        prefix = ("-" if negative else "+" if "+" in flags else " " if " " in flags else "") + prefix
    if "0" in flags and "-" not in flags and zeros:
        digits = digits.rjust(width - len(prefix), "0")
    text = (prefix + digits).upper() if letter.isupper() else prefix + digits
    return text.ljust(width) if "-" in flags else text.rjust(width)


def _integer(
    value: int, bitwidth: int, flags: str, precision: int | None, letter: str
) -> tuple[bool, str, str]:
    value %= 1 << bitwidth
    negative = letter in "di" and value >> bitwidth - 1 == 1
    size = (1 << bitwidth) - value if negative else value
    digits = format(size, "o" if letter == "o" else "x" if letter in "xXp" else "d")
    if precision is not None:
        digits = digits.lstrip("0").rjust(precision, "0")
    if "#" in flags and letter == "o" and not digits.startswith("0"):
        digits = "0" + digits
    return negative, "0x" if letter == "p" or ("#" in flags and letter in "xX" and value) else "", digits


def _float(value: float, flags: str, precision: int | None, letter: str) -> tuple[bool, str, str]:
    negative, size = not math.isnan(value) and math.copysign(1, value) < 0, abs(value)
    alternate = "#" if "#" in flags else ""
    if letter not in "aA" or not math.isfinite(value):
        style = "f" if letter in "aA" else letter
        return negative, "", f"%{alternate}.{6 if precision is None else precision}{style}" % size
    mantissa, exponent = size.hex()[2:].split("p")
    whole, fraction = mantissa.split(".")
    if precision is None:
        fraction = fraction.rstrip("0")
    elif precision < len(fraction):
        kept = round(int(whole + fraction, 16) / 16 ** (len(fraction) - precision))
        rounded = format(kept, f"0{precision + 1}x")
        whole, fraction = rounded[0], rounded[1:]
    fraction = fraction.ljust(precision or 0, "0")
    return negative, "0x", f"{whole}{'.' if fraction or alternate else ''}{fraction}p{exponent}"
