"""Chooses whatever a signature leaves open, so that the kernel compiles and its sizes are ragged."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tile_analyzer.trial.body import Body
from tile_compiler import dtypes
from tile_compiler.comments.printing import comment_lines, format_signature
from tile_compiler.compilation import Compilation
from tile_compiler.dtypes import DType, SymbolicDType
from tile_compiler.frontend import compile_kernel
from tile_compiler.signatures import Annotation, Signature
from tile_compiler.symbols import Atom, Dim, Kind, Sym, atoms, kind_of, substitute, symbol
from tile_compiler.types import ArrayType, ListType, TileType
from tile_compiler.values import Function, Typed, Unknown

_RAGGED = 100  # For a size that no access says more about.
_ROWS = 5  # For an axis that is taken one element at a time.
_SIZE_NAMES = "MNKPQRSTUVW"


class Trial(NamedTuple):
    signature: Signature  # Sizes are symbols, and run-time scalars are types.
    values: Mapping[str, Any]  # Of those symbols and scalars.
    grid: tuple[Dim, ...] | None
    missing: tuple[str, ...] = ()  # Parameters, or "grid", that nothing tells.
    failure: Compilation | None = None  # The kernel does not compile, whatever is chosen.
    origin: str = "its body"

    @property
    def arguments(self) -> Signature:
        """With every size and scalar filled in."""
        return {name: _filled(value, self.values, name) for name, value in self.signature.items()}

    @property
    def blocks(self) -> tuple[int, ...] | None:
        known = dict(self.values)
        for name, value in self.arguments.items():
            known[name] = value
            for axis, size in enumerate(value.shape or () if isinstance(value, ArrayType) else ()):
                known[f"{name}.shape[{axis}]"] = size
        blocks = tuple(substitute(extent, known) for extent in self.grid or ())
        return blocks if blocks and all(type(extent) is int for extent in blocks) else None

    def comments(self) -> list[str]:
        """The `# tile-sig:` lines, then the `# tile-run:` line. `...` stands for what is missing."""
        lines = comment_lines(
            {name: value for name, value in self.signature.items() if name not in self.missing}
        )
        open_names = [f"{name}=..." for name in self.missing if name != "grid"]
        if open_names:
            lines[-1] += ("" if lines[-1].endswith(":") else ",") + " " + ", ".join(open_names)
        values = {name: value for name, value in self.values.items() if name.isidentifier()}
        spellable = all(atom.text in values for extent in self.grid or () for atom in atoms(extent))
        grid = "(...,)" if self.blocks is None else self.grid if spellable else self.blocks
        return [*lines, f"# tile-run: grid={grid}, {format_signature(values)}".removesuffix(", ")]

    def summary(self, name: str) -> str:
        return f"{name}, from {self.origin}: grid={self.blocks}, {format_signature(self.arguments)}"


class _Guess(NamedTuple):
    tile: int
    dtype: DType
    ragged: bool
    flag: bool


def complete(
    function: Function,
    annotations: Mapping[str, Annotation],
    signature: Signature,
    values: Mapping[str, object] | None = None,
    grid: Sequence[Dim | None] | None = None,
    facts: Collection[Sym] = (),
) -> Trial:
    """`values` and `grid` are a run's or a launch's, and `facts` is what a launch asserts of its symbols."""
    values = dict(values or {})
    given = {name: value for name, value in signature.items() if not isinstance(value, Unknown)}
    given |= {
        name: value for name, value in values.items() if name in annotations and not isinstance(value, Sym)
    }
    defaults = {name: value for name, value in function.defaults.items() if format_signature({name: value})}
    given = defaults | given
    certain = compile_kernel(
        function, annotations, {name: _filled(each, values) for name, each in given.items()}
    )
    first = None
    for guess in _guesses():
        chooser = _Chooser(function, annotations, given, values, guess)
        trial = chooser.trial(grid)
        if any(not finding.assumptions for finding in certain.findings):
            return trial._replace(failure=certain, missing=())
        first = first or trial
        kept = all(substitute(fact, chooser.known) is not False for fact in facts)
        if kept and compile_kernel(function, annotations, trial.arguments).complete:
            return trial._replace(missing=("grid",) * (trial.blocks is None))
    assert first is not None
    if not first.missing:  # Nothing was guessed that could be to blame.
        return first._replace(failure=compile_kernel(function, annotations, first.arguments))
    return first


def _guesses() -> Iterator[_Guess]:
    for tile, flag in ((32, False), (128, False), (16, True), (2, False)):
        for dtype, ragged in itertools.product((dtypes.float32, dtypes.float16, dtypes.int32), (True, False)):
            yield _Guess(tile, dtype, ragged, flag)


def _filled(value: Any, known: Mapping[str, Any], name: str | None = None) -> Any:
    """With a `name`, a run-time scalar gets its value too."""
    if isinstance(value, ArrayType):
        shape, strides = (each and _filled(each, known) for each in (value.shape, value.strides))
        if name is not None and any(type(stride) is not int for stride in strides or ()):
            strides = None
        return value._replace(shape=shape, strides=strides)
    if isinstance(value, ListType):
        return ListType(_filled(value.item, known, name))
    if isinstance(value, TileType):
        return value if name is None else known.get(name, value)
    if type(value) is tuple:
        return tuple(_filled(item, known, name and f"{name}[{index}]") for index, item in enumerate(value))
    return substitute(value, known)


class _Chooser:
    """One attempt: constants, then the sorts and dtypes of the rest, then sizes, then run-time scalars."""

    def __init__(
        self,
        function: Function,
        annotations: Mapping[str, Annotation],
        given: Signature,
        values: Mapping[str, object],
        guess: _Guess,
    ) -> None:
        self.function = function
        self.annotations = annotations
        self.given = given
        self.guess = guess
        self.known: dict[str, Any] = {
            name: value for name, value in values.items() if not isinstance(value, Sym)
        }
        self.derived = {name: value for name, value in values.items() if isinstance(value, Sym)}
        self.guessed: list[str] = []
        self.sizes = {atom.text for value in given.values() for atom in _size_atoms(value)}

    def trial(self, grid: Sequence[Dim | None] | None) -> Trial:
        signature = {name: _filled(value, self.derived) for name, value in self.given.items()}
        for name, annotation in self.annotations.items():
            if annotation.constant:
                signature[name] = self._constant(
                    name, signature.get(name, symbol(name, _KINDS[annotation.hint]))
                )
        body = self._body(signature)
        integers = body.integers()
        for name, annotation in self.annotations.items():
            if not annotation.constant:
                value = signature[name] if name in signature else self._sort(name, body)
                signature[name] = self._typed(name, value, name in integers, body)
        signature = self._name_sizes({name: signature[name] for name in self.annotations})
        body = self._body(signature)
        self._choose_sizes(signature, body)
        for name, value in signature.items():
            signature[name] = self._scalar(name, value)
        self.known |= {name: substitute(value, self.known) for name, value in self.derived.items()}
        constants = {name for name, annotation in self.annotations.items() if annotation.constant}
        values = {name: value for name, value in self.known.items() if name not in constants}
        signature = {
            name: _filled(value, {key: signature[key] for key in constants})
            for name, value in signature.items()
        }
        extents = [substitute(extent, self.derived) for extent in grid or ()]
        while len(extents) > 1 and extents[-1] == 1:
            extents.pop()
        trial = Trial(signature, values, tuple(extents), tuple(dict.fromkeys(self.guessed)))
        return trial if trial.blocks else trial._replace(grid=body.grid())

    def _body(self, signature: Signature) -> Body:
        return Body(compile_kernel(self.function, self.annotations, signature))

    def _constant(self, name: str, value: Any) -> Any:
        if type(value) is tuple:
            return tuple(self._constant(name, item) for item in value)
        if isinstance(value, Typed):
            return self._constant(name, value.value)
        if isinstance(value, TileType | Unknown):
            value = symbol(name)
        if isinstance(value, SymbolicDType):
            return self._dtype(name, value, integer=False)
        for atom in atoms(value):
            if atom.text not in self.known:
                self.guessed.append(name)
                is_size = atom.text in self.sizes or atom.text != name
                ragged = is_size and self.guess.ragged and not atom.power_of_two
                self.known[atom.text] = self._number(atom, _RAGGED if ragged else self.guess.tile)
        if isinstance(
            result := substitute(value, self.known), Sym
        ):  # It comes from a call that we cannot make.
            self.guessed.append(name)
            result = self._number(Atom(name, result.kind), self.guess.tile)
        if isinstance(value, Sym):
            self.known[value.text] = result
        return result

    def _number(self, atom: Atom, integer: int) -> bool | int | float:
        if atom.kind is Kind.BOOL:
            return self.guess.flag
        if atom.text.lower().startswith("eps") and atom.kind is not Kind.INT:
            return 1e-5
        return 0.5 if atom.kind is Kind.FLOAT else integer

    def _dtype(self, name: str, dtype: Any, *, integer: bool) -> DType:
        if isinstance(dtype, DType):
            return dtype
        self.guessed.append(name)
        preferred = (dtypes.int32 if integer else self.guess.dtype, dtypes.float32, dtypes.int32)
        chosen = next((each for each in preferred if each in dtype.options), None)
        return chosen or min(dtype.options, key=str)

    def _sort(self, name: str, body: Body) -> object:
        """For a parameter of which nothing is given. One that is never used may as well be a scalar."""
        self.guessed.append(name)
        annotation, anything = self.annotations[name], SymbolicDType(name, dtypes.NUMERIC)
        if annotation.marker == "array":
            return body.types.get(name, ArrayType(anything, None))
        hinted = {bool: dtypes.bool_, int: dtypes.int32, float: dtypes.float32, None: anything}
        return body.types.get(name, TileType(hinted[annotation.hint]))

    def _typed(self, name: str, value: Any, integer: bool, body: Body) -> Any:
        if isinstance(value, ArrayType):
            if value.shape is None:
                rank = body.rank(name)
                value = value._replace(shape=(None,) * (1 if rank is None else rank), strides=None)
            return ArrayType(self._dtype(name, value.dtype, integer=integer), value.shape, value.strides)
        if isinstance(value, ListType):
            return ListType(self._typed(name, value.item, integer, body))
        if type(value) is tuple:
            return tuple(self._typed(name, item, integer, body) for item in value)
        if isinstance(value, Unknown) or (isinstance(value, Sym) and value.kind is Kind.ANY):
            return self._typed(name, self._sort(name, body), integer, body)
        if isinstance(value, TileType) and not isinstance(value.dtype, DType):
            self.guessed.append(name)
            return TileType(dtypes.int32 if integer or name in self.sizes else dtypes.float32)
        return value

    def _name_sizes(self, signature: Signature) -> dict[str, Any]:
        """Axes that the kernel walks alike share a name."""
        taken = {*self.annotations, *self.sizes, *self.known}
        fresh = (f"{letter}{number or ''}" for number in itertools.count() for letter in _SIZE_NAMES)
        names = (symbol(name) for name in fresh if name not in taken)
        walks: dict[tuple[str, int], object] = {}
        shared: dict[object, Dim] = {}
        for each in self._body(signature).axes():
            walk = walks.setdefault((each.parameter, each.axis), (each.extent, _without_lanes(each.position)))
            shape = getattr(signature[each.parameter], "shape", None)
            if shape and each.axis < len(shape) and shape[each.axis] is not None:
                shared.setdefault(walk, shape[each.axis])

        def named(name: str, value: Any) -> Any:
            if isinstance(value, ListType):
                return ListType(named(name, value.item))
            if type(value) is tuple:
                return tuple(named(name, item) for item in value)
            if not isinstance(value, ArrayType) or None not in (value.shape or ()):
                return value
            shape = list(value.shape or ())
            for axis in (axis for axis, size in enumerate(shape) if size is None):
                walk = walks.get((name, axis), axis)
                shape[axis] = shared[walk] if walk in shared else shared.setdefault(walk, next(names))
            return value._replace(shape=tuple(shape))

        return {name: named(name, value) for name, value in signature.items()}

    def _choose_sizes(self, signature: Signature, body: Body) -> None:
        wanted: dict[str, int] = {}
        for each in body.axes():
            if isinstance(each.size, Sym) and each.size.atom:
                size = each.extent
                if each.moves:
                    size = _ROWS if size == 1 else 3 * size - self.guess.ragged * max(size // 2 - 1, 1)
                wanted[each.size.text] = max(size, wanted.get(each.size.text, 0))
        for atom in (atom for value in signature.values() for atom in _size_atoms(value)):
            ragged = self.guess.ragged and not atom.power_of_two
            size = wanted.get(atom.text, _RAGGED if ragged else self.guess.tile)
            self.known.setdefault(atom.text, 1 << (size - 1).bit_length() if atom.power_of_two else size)

    def _scalar(self, name: str, value: Any) -> Any:
        """Moves a run-time scalar's value from the signature to the run."""
        if type(value) is tuple:
            return tuple(self._scalar(f"{name}[{index}]", item) for index, item in enumerate(value))
        if (name in self.annotations and self.annotations[name].constant) or not isinstance(
            value, Sym | TileType
        ):
            return value
        sizes = [
            size for key, size in self.known.items() if type(size) is int and key not in self.annotations
        ]
        if isinstance(value, TileType):
            dtype: Any = value.dtype
            kind = Kind.BOOL if dtype.is_bool else Kind.INT if dtype.is_integer else Kind.FLOAT
            value = self.derived.get(name, symbol(name, kind))
        for atom in atoms(value):
            self.known.setdefault(atom.text, self._number(atom, max(sizes, default=_RAGGED)))
        if isinstance(result := substitute(value, self.known), Sym):
            result = self._number(Atom(name, result.kind), max(sizes, default=_RAGGED))
        self.known[name] = float(result) if kind_of(value) is Kind.FLOAT else result
        return TileType(dtypes.dtype_of(self.known[name]) or dtypes.int64)


_KINDS = {bool: Kind.BOOL, int: Kind.INT, float: Kind.FLOAT, None: Kind.NUMBER}


def _size_atoms(value: Any) -> Iterator[Atom]:
    if isinstance(value, ArrayType):
        yield from (atom for size in value.shape or () for atom in atoms(size))
    elif isinstance(value, ListType) or type(value) is tuple:
        yield from (atom for item in value for atom in _size_atoms(item))


def _without_lanes(position: Dim) -> Dim:
    return substitute(position, {atom.text: 0 for atom in atoms(position) if atom.text.startswith("lane#")})  # type: ignore[no-any-return]
