import pytest

from support.lsp import PUSHING, Editor


def finish(editor):
    editor.request("shutdown")
    editor.notify("exit")
    assert editor.stop() == 0
    assert "ERROR" not in editor.log(), editor.log()


@pytest.fixture
def start(tmp_path):
    """Starts a server of the test's own."""
    editors = []

    def start(capabilities=PUSHING, **more):
        editors.append(Editor(tmp_path, capabilities, **more))
        return editors[-1]

    yield start
    for editor in editors:
        finish(editor)


@pytest.fixture(scope="session")
def shared_editor(tmp_path_factory):
    editor = Editor(tmp_path_factory.mktemp("editor"))
    yield editor
    finish(editor)


@pytest.fixture
def editor(shared_editor, tmp_path):
    """One server serves most tests, since its start costs more than they do. Each has a folder of its own."""
    editor, old = shared_editor, shared_editor.folder
    editor.folder = tmp_path / "mes noyaux é"
    editor.folder.mkdir()
    added, removed = ([{"uri": folder.as_uri(), "name": "root"}] for folder in (editor.folder, old))
    editor.notify("workspace/didChangeWorkspaceFolders", {"event": {"added": added, "removed": removed}})
    editor.configure(run={"device": "cpu"})
    editor.compiled()
    editor.heard.clear()
    editor.answers.clear()
    logged = len(editor.log())
    yield editor
    for name in list(editor.texts):
        editor.close(name)
    editor.compiled()
    assert "ERROR" not in editor.log()[logged:], editor.log()[logged:]
