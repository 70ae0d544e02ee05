"""`cuda.tile.tune`: times a kernel under each configuration and picks the quickest."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from tile_runtime import session
from tile_runtime.arguments import read_stream
from tile_runtime.errors import TileRuntimeError
from tile_runtime.kernel import kernel as Kernel
from tile_runtime.launch import launch
from tile_runtime.reporting import diagnostics_of

__all__ = ["Measurement", "TuningResult", "exhaustive_search"]

_T = TypeVar("_T")
_GPU_SAMPLES = 10


@dataclass(frozen=True, kw_only=True)
class Measurement(Generic[_T]):
    config: _T
    mean_us: float
    num_samples: int
    error_margin_us: float  # Half the width of the mean's 95% confidence interval.


@dataclass(frozen=True, kw_only=True)
class TuningResult(Generic[_T]):
    best: Measurement[_T]
    successes: Sequence[Measurement[_T]]
    failures: Sequence[tuple[_T, type[BaseException], str]]

    def summary(self, *, top_k: int = 10, bottom_k: int = 2) -> str:
        ranked = sorted(self.successes, key=lambda measurement: measurement.mean_us)
        rows = [f"{each.mean_us:12.1f} us  {each.config}" for each in ranked]
        if (hidden := len(rows) - top_k - bottom_k) > 0:
            rows[top_k : top_k + hidden] = [f"{'...':>12}     and {hidden} between"]
        for config, kind, text in self.failures[:top_k]:
            rows.append(f"{'failed':>15}  {config}: {kind.__name__}: {(text.splitlines() or [''])[0]}")
        total = len(ranked) + len(self.failures)
        return "\n".join([f"{len(ranked)} of {total} configurations ran, quickest first", *rows])

    def __str__(self) -> str:
        return self.summary()


def exhaustive_search(
    search_space: Sequence[_T],
    stream: Any,
    grid_fn: Callable[[_T], tuple[int, ...]],
    kernel: Any,
    args_fn: Callable[[_T], tuple[Any, ...]],
    hints_fn: Callable[[_T], dict[str, Any]] | None = None,
    *,
    quiet: bool = False,
    single_run_timeout_sec: float | None = None,
    flush_l2: bool = True,
) -> TuningResult[_T]:
    """`kernel` may be a function from a configuration to a kernel. The last two options have no effect."""
    if not len(search_space):
        raise ValueError("the search space holds no configuration")
    successes, failures, first_error = [], [], None
    faults: dict[object, tuple[_T, TileRuntimeError]] = {}
    for config in search_space:
        chosen = kernel if isinstance(kernel, Kernel) else kernel(config)
        chosen, grid = chosen.replace_hints(**(hints_fn(config) if hints_fn else {})), grid_fn(config)
        try:
            successes.append(_measure(config, stream, grid, chosen, args_fn))
        except Exception as error:
            failures.append((config, type(error), str(error)))
            first_error = first_error or error
            if isinstance(error, TileRuntimeError):
                faults.setdefault((error.diagnostics[0].rule, error.diagnostics[0].stack), (config, error))
    if not successes:
        config, kind, text = failures[0]
        failure = ValueError(f"no configuration ran; the first, {config}, raised {kind.__name__}: {text}")
        vars(failure)["diagnostics"] = first_error and diagnostics_of(first_error)
        raise failure
    for config, fault in faults.values():  # Another configuration may only have been luckier.
        note = f"the search went on without {config}"
        session.active.report([fault.diagnostics[0]._replace(severity="warning", help=note)])
    best = min(successes, key=lambda measurement: measurement.mean_us)
    result = TuningResult(best=best, successes=tuple(successes), failures=tuple(failures))
    if not quiet:
        print(result)
    return result


def _measure(
    config: _T, stream: Any, grid: tuple[int, ...], kernel: Kernel, args_fn: Callable[[_T], tuple[Any, ...]]
) -> Measurement[_T]:
    device = session.active.device

    def sample() -> float:
        arguments = args_fn(config)
        return 1e6 * device.time(read_stream(stream), lambda: launch(stream, grid, kernel, arguments))

    # The first launch compiles. The CPU's times say nothing of a GPU, so they are not worth a second.
    samples = [sample()]
    if device.kind == "cuda":
        samples = [sample() for _ in range(_GPU_SAMPLES)]
    margin = 1.96 * statistics.pstdev(samples) / len(samples) ** 0.5
    mean = statistics.fmean(samples)
    return Measurement(config=config, mean_us=mean, num_samples=len(samples), error_margin_us=margin)
