"""The device that this process launches on, and where its findings go."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NoReturn

from tile_compiler.diagnostics import Diagnostic
from tile_runtime.device import Device, DeviceUnavailable, RunOptions
from tile_runtime.journal import Journal
from tile_runtime.reporting import show
from tile_runtime.settings import Settings

_EXTRAS = {"cpu": "run", "cuda": "cuda"}


def open_device(kind: str, options: RunOptions) -> Device:
    if kind == "auto":
        try:
            return open_device("cuda", options)
        except DeviceUnavailable:
            return open_device("cpu", options)
    try:
        package = importlib.import_module("tile_runtime.cpu" if kind == "cpu" else "tile_runtime.gpu")
        device: Device = package.open_device(options)
    except ModuleNotFoundError as error:
        install = f"pip install 'tilescope[{_EXTRAS[kind]}]'"
        raise DeviceUnavailable(f"the {kind} device needs the package {error.name}: {install}") from None
    return device


class Session:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.options = RunOptions(settings.sanitize, settings.check_nan, settings.debug_info)
        self.journal = Journal(settings.journal) if settings.journal else None
        self.simulates_cuda = False  # The torch shim is in place, so tensors must say that they are on it.
        self.before_abort: Callable[[], object] = lambda: None

    @cached_property
    def device(self) -> Device:
        if self.settings.emit:
            from tile_runtime.emit import Emitter

            return Emitter(self.settings, self.options, self.journal)
        return open_device(self.settings.device, self.options)

    def report(self, diagnostics: Sequence[Diagnostic]) -> None:
        show(diagnostics)
        if self.journal:
            self.journal.add_diagnostics(diagnostics)

    def abort(self, diagnostic: Diagnostic) -> NoReturn:
        """For a kernel that still runs on the GPU, which only the end of the process stops."""
        try:
            self.report([diagnostic])
            self.before_abort()
        finally:
            os._exit(1)


active = Session(Settings())
