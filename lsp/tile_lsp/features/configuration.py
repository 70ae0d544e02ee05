"""The editor's settings: given at the start, then sent or fetched on each change."""

from __future__ import annotations

from concurrent.futures import Future
from typing import Any

from lsprotocol import types

from tile_lsp.preferences import read_preferences
from tile_lsp.server import Server
from tile_lsp.session import Session

_SECTION = "tilescope"


def register(server: Server) -> None:
    server.on_initialize.append(lambda params: server.post(configure, params.initialization_options))
    server.notification(types.WORKSPACE_DID_CHANGE_CONFIGURATION, changed)


def configure(session: Session, settings: object) -> None:
    section = settings.get(_SECTION, settings) if isinstance(settings, dict) else None
    session.preferences, complaints = read_preferences(section)
    for complaint in complaints:
        session.server.warn(complaint)
    session.changed()


def changed(session: Session, params: types.DidChangeConfigurationParams) -> None:
    server = session.server

    def fetched(answer: Future[Any]) -> None:
        if not answer.cancelled() and not answer.exception() and answer.result():
            server.post(configure, answer.result()[0])

    if params.settings:
        configure(session, params.settings)
    elif server.can("workspace.configuration"):
        question = types.ConfigurationParams([types.ConfigurationItem(section=_SECTION)])
        server.workspace_configuration(question).add_done_callback(fetched)
