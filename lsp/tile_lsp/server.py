"""The server: its threads, its life, and how a feature attaches to it."""

from __future__ import annotations

import asyncio
import logging
import signal
import sys
import tempfile
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from lsprotocol import converters, types
from pygls.exceptions import JsonRpcException
from pygls.io_ import StdoutWriter
from pygls.lsp.server import LanguageServer

from tile_lsp.protocol import Protocol, read_messages
from tile_lsp.session import Session
from tile_lsp.worker import Worker

T = TypeVar("T")
Handler = Callable[[Session, Any], Any]

_NOTEBOOKS = types.NotebookDocumentSyncOptions(
    [types.NotebookDocumentFilterWithCells([types.NotebookCellLanguage("python")], notebook="*")]
)

log = logging.getLogger(__name__)


class RequestFailed(JsonRpcException):
    """A sound request that cannot be served. The message is for the user."""

    CODE = types.LSPErrorCodes.RequestFailed.value


class Server(LanguageServer):
    protocol: Protocol
    session: Session

    def __init__(self, release: str) -> None:
        super().__init__(
            "tilescope",
            release,
            notebook_document_sync=_NOTEBOOKS,
            protocol_cls=Protocol,
            converter_factory=converters.get_converter,
        )
        self.worker = Worker()
        self.commands: dict[str, Callable[[Any], Awaitable[Any]]] = {}
        self.on_initialize: list[Callable[[types.InitializeParams], None]] = []
        self._ended = asyncio.Event()
        self.feature(types.INITIALIZE)(lambda params: self._initialize(params))
        self.feature(types.EXIT)(lambda *_: self._ended.set())

    def request(self, method: str, handler: Handler, options: Any = None, *, settled: bool = False) -> None:
        """Answers on the worker. A `settled` request waits until diagnostics are up to date."""
        self.feature(method, options)(
            lambda params: self.worker.submit(handler, self.session, params, settled=settled)
        )

    def notification(self, method: str, handler: Handler, options: Any = None) -> None:
        self.feature(method, options)(lambda params: self.post(handler, params))

    def post(self, handler: Handler, argument: object) -> None:
        self.worker.submit(handler, self.session, argument).add_done_callback(self._report_failure)

    async def ask(
        self, handler: Callable[[Session, Any], T], argument: object, *, settled: bool = False
    ) -> T:
        return await asyncio.wrap_future(self.worker.submit(handler, self.session, argument, settled=settled))

    def can(self, capability: str) -> Any:
        """What the client says of a dotted capability, or None."""
        return reduce(
            lambda part, name: part and getattr(part, name), capability.split("."), self.client_capabilities
        )

    def warn(self, message: str) -> None:
        self.window_show_message(types.ShowMessageParams(types.MessageType.Warning, message))

    @cached_property
    def scratch(self) -> Path:
        """For files that the client is asked to open. It lives as long as the server."""
        self._scratch = tempfile.TemporaryDirectory(prefix="tilescope-", ignore_cleanup_errors=True)
        return Path(self._scratch.name)

    def report_server_error(self, error: Exception, source: Any) -> None:
        if getattr(error, "code", None) in (None, types.ErrorCodes.InternalError):
            log.error("%s", error, exc_info=error)

    def serve(self, reader: BinaryIO, writer: BinaryIO) -> int:
        """Returns the exit status."""
        self.protocol.set_writer(StdoutWriter(writer))
        sys.setswitchinterval(0.001)  # A message should not wait long for the worker to let go.
        self.worker.start()
        with suppress(KeyboardInterrupt):
            asyncio.run(self._listen(reader))  # Its end cancels a run, which ends the child.
        if "scratch" in vars(self):
            self._scratch.cleanup()
        return 0 if self.protocol.was_shut_down else 1

    async def _listen(self, reader: BinaryIO) -> None:
        loop = asyncio.get_running_loop()

        def read() -> None:
            with suppress(RuntimeError):  # The loop has closed.
                for body in read_messages(reader):
                    loop.call_soon_threadsafe(self.protocol.receive, body)
                loop.call_soon_threadsafe(self._ended.set)

        with suppress(NotImplementedError):  # Windows has no signals to catch.
            loop.add_signal_handler(signal.SIGTERM, self._ended.set)
        threading.Thread(target=read, name="input", daemon=True).start()
        await self._ended.wait()

    def _initialize(self, params: types.InitializeParams) -> None:
        self.session = Session(self, params)
        for listener in self.on_initialize:
            listener(params)

    def _report_failure(self, future: Future[Any]) -> None:
        if error := future.exception():
            log.error("a notification failed", exc_info=error)
