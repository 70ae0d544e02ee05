"""The reductions, scans and matrix products that take in padding which is not neutral."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from tile_analyzer.rules.analysis.algebra import all_atoms, names
from tile_analyzer.rules.analysis.arithmetic import Arithmetic
from tile_analyzer.rules.analysis.flow import Element, factors, trace
from tile_analyzer.rules.analysis.lanes import Lanes
from tile_analyzer.rules.analysis.padding.contents import Content, Contents, combine, mentions
from tile_analyzer.rules.analysis.padding.edges import Edge, Witness, edges, find_witness
from tile_analyzer.rules.analysis.padding.numbers import Bounds
from tile_analyzer.rules.analysis.structure import RECASTS, dtype_of, maker, shape_of, uncast
from tile_analyzer.rules.premises import Premises
from tile_compiler.dtypes import DType
from tile_compiler.enums import PaddingMode
from tile_compiler.ir.core import Kind, Op, Value
from tile_compiler.symbols import Dim, Sym

_NEGLIGIBLE = 1e-30


class Meeting(NamedTuple):
    """Padding and data of one read meet in a reduction."""

    reduction: Op
    elements: list[Element]
    edge: Edge
    witness: Witness


class Leak(NamedTuple):
    meeting: Meeting
    content: Content
    ragged: bool  # Something in sight shows that there is padding.


def function_of(reduction: Op) -> str:
    """`add`, `mul`, `min`, `max` or `custom`. A custom one that starts from one extreme seeks the other."""
    fn: str = reduction.attributes.get("fn", "add")
    if fn == "custom" and isinstance(identity := _identity(reduction), int | float):
        dtype = dtype_of(reduction.operands[0])
        integer = isinstance(dtype, DType) and dtype.is_signed
        if math.isinf(identity) or (integer and identity in dtype.bounds):  # type: ignore[union-attr]
            return "max" if identity < 0 else "min"
    return fn


def _identity(reduction: Op) -> object:
    return (reduction.attributes.get("identities") or (None,))[0]


class Padding:
    def __init__(self, arithmetic: Arithmetic, premises: Premises) -> None:
        self.arithmetic = arithmetic
        self.indices = arithmetic.indices
        self.structure = arithmetic.indices.structure
        self.premises = premises
        self.bounds = Bounds(self.structure)
        self.meetings = list(self._meetings())
        self.leaks = [
            Leak(meeting, content, self._is_ragged(meeting))
            for meeting, content in self._contents(self.meetings, {})
            if meeting.edge.read in content.reads
            and self.is_neutral(meeting, content) is False
            and not self.structure.written.isdisjoint(meeting.reduction.results)
        ]

    def _meetings(self) -> Iterator[Meeting]:
        witnesses: dict[tuple[object, ...], Witness | None] = {}
        for reduction in self.structure.ops(Kind.REDUCE, Kind.SCAN, Kind.MMA):
            for elements, lane in self._reduced(reduction):
                for value, lanes in trace(self.indices, elements, partial(_is_along, lane)):
                    if (read := maker(value)) is None or read.kind not in (Kind.LOAD, Kind.GATHER):
                        continue
                    for edge in edges(self.indices, read, lanes, lane):
                        nesting = self.structure.enclosing
                        key = edge.lane, edge.position, edge.size, nesting(read), nesting(reduction)
                        if key not in witnesses:
                            witnesses[key] = find_witness(self.arithmetic, edge, reduction)
                        if (witness := witnesses[key]) is not None:
                            yield Meeting(reduction, elements, edge, witness)

    def _reduced(self, op: Op) -> Iterator[tuple[list[Element], str]]:
        """The elements that an operation merges, and each lane along which it does."""
        if op.kind is Kind.MMA:
            elements = factors(self.indices, op, self.indices.lanes(op.results[0]) or ())
            merged = (elements[0][1] or ())[-1:]
        else:
            tile = op.operands[0]
            whole = op.kind is Kind.REDUCE and shape_of(op.results[0]) == ()
            while whole and tile.op is not None and tile.op.kind is Kind.RESHAPE:
                tile = tile.op.operands[0]
            lanes = self.indices.lanes(tile) or ()
            elements = [(tile, lanes)]
            # A forward scan meets the padding only after the last lane that counts.
            axes = [op.attributes["axis"]] if op.attributes.get("reverse") else op.attributes.get("axes")
            merged = tuple(lane for axis, lane in enumerate(lanes) if whole or axis in (axes or ()))
        yield from ((elements, lane.text) for lane in merged if isinstance(lane, Sym))

    def _contents(
        self, meetings: list[Meeting], modes: Mapping[Op, PaddingMode]
    ) -> Iterator[tuple[Meeting, Content]]:
        evaluators: dict[tuple[object, ...], Contents] = {}
        for meeting in meetings:
            key = meeting.edge, meeting.witness.point
            if key not in evaluators:
                evaluators[key] = Contents(meeting.edge, meeting.witness.point, modes)
            first, *second = map(evaluators[key].of, meeting.elements)
            integers = all(option.is_integer for option in dtype_of(meeting.elements[0][0]).options)
            yield meeting, combine("mul", first, *second, integers=integers) if second else first

    def is_neutral(self, meeting: Meeting, content: Content) -> bool | None:
        reduction, number = meeting.reduction, content.number
        fn = function_of(reduction)
        if content.sort != "number":
            return None if content.sort == "unsure" or (content.sort == "data" and fn == "custom") else False
        if fn in ("add", "mul"):
            return abs(number - (fn == "mul")) < _NEGLIGIBLE
        if fn == "custom":
            identity = _identity(reduction)
            return True if number == identity else False if (number, identity) == (0, 1) else None
        if math.isnan(number):
            return not reduction.attributes.get("propagate_nan")
        # Mirrored, so that a minimum is a maximum. A fill on the losing side of zero is somebody's sentinel.
        direction = 1 if fn == "max" else -1
        others = [reduction.operands[0], *self._rivals(reduction, fn)]
        floor = max(min(direction * bound for bound in self.bounds.of(value)) for value in others)
        return (
            direction * number < 0 or not direction * number > floor or self._is_magnitude(reduction, number)
        )

    def _uses(self, value: Value) -> Iterator[tuple[Op, Value]]:
        for user in self.structure.users.get(value, ()):
            if user.kind in RECASTS:
                yield from self._uses(user.results[0])
            else:
                yield user, value

    def _rivals(self, reduction: Op, fn: str) -> list[Value]:
        """What the result of a maximum or minimum is at once compared with again, as in `max(top, 0)`."""
        uses = list(self._uses(reduction.results[0]))
        if len(uses) != 1 or uses[0][0].kind is not Kind.BINARY or uses[0][0].attributes["fn"] != fn:
            return []
        return [operand for operand in uses[0][0].operands if operand is not uses[0][1]]

    def _is_magnitude(self, reduction: Op, number: float) -> bool:
        """`maximum(max(x), -min(x))` is the greatest magnitude, for which zero is neutral."""
        pair = [op for op in self.structure.ops(Kind.REDUCE) if op.operands[0] is reduction.operands[0]]
        lows = [op for op in pair if op.attributes["fn"] == "min"]
        flipped = any(
            use.attributes.get("fn") in ("neg", "abs") for op in lows for use, _ in self._uses(op.results[0])
        )
        return number == 0 and len(pair) > 1 and flipped

    def is_compensated(self, reduction: Op) -> bool:
        """Whether a product is taken straight off the sum, as the padding's share would be."""
        for use, total in self._uses(reduction.results[0]):
            if use.attributes.get("fn") == "sub" and use.operands[0] is total:
                amount = maker(uncast(use.operands[1]))
                if amount is not None and amount.attributes.get("fn") == "mul":
                    return True
        return False

    def cure(self, leak: Leak) -> PaddingMode | None:
        """The padding mode under which these loads are neutral in every reduction that they reach."""
        reads = leak.content.reads if leak.content.sort == "undetermined" else {leak.meeting.edge.read}
        meetings = [meeting for meeting in self.meetings if meeting.edge.read in reads]
        for mode in (PaddingMode.ZERO, PaddingMode.NEG_INF, PaddingMode.POS_INF):
            contents = self._contents(meetings, dict.fromkeys(reads, mode))
            if all(self.is_neutral(meeting, content) for meeting, content in contents):
                return mode
        return None

    def _is_ragged(self, meeting: Meeting) -> bool:
        edge, indices = meeting.edge, self.indices
        if not meeting.witness.reached:
            return False
        if edge.axis is None or edge.read.attributes.get("padding") not in (None, PaddingMode.UNDETERMINED):
            return True  # The read itself provides for padding.
        extent = indices.variables[edge.lane].stop
        sizes = names(edge.size)
        if not (names(edge.position) | names(extent)) - indices.variables.keys() <= sizes:
            return False
        if not sizes or (self.premises.source == "declared" and _is_named(edge)):
            return True
        if self.premises.source != "launch":
            return False
        ends = [
            indices.variables[name].stop for name in indices.closure(edge.position) & indices.variables.keys()
        ]
        return any(_rounds_up(end, sizes) for end in ends)


def _is_along(lane: str, _: Value, lanes: Lanes) -> bool:
    return mentions(lanes, lane)


def _is_named(edge: Edge) -> bool:
    shape = getattr(edge.read.operands[0].type, "shape", None)
    return shape is not None and edge.axis is not None and shape[edge.axis] is not None


def _rounds_up(dim: Dim | None, sizes: frozenset[str]) -> bool:
    """Code that rounds a size up expects it not to be round."""
    return any(
        atom.op != "//" or () in atom.args[0].terms
        for atom in all_atoms(dim)
        if atom.op in ("cdiv", "next_power_of_two", "//") and not sizes.isdisjoint(names(atom.args[0]))
    )
