from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest

from support.lsp import PULLING, PUSHING
from support.lsp_samples import CHECKS, COPY, OTHER, create_count

PUBLISH = "textDocument/publishDiagnostics"
TYPO = COPY.replace("ct.load", "ct.laod")


def test_a_finding_has_its_kind_rule_range_and_manual(editor):
    editor.create("k.py", TYPO)
    [found] = editor.pushed("k.py")
    assert (found["source"], found["code"], found["severity"]) == ("tilescope", "unknown-attribute", 1)
    assert found["message"].startswith("TileTypeError: ")
    assert editor.text_in("k.py", found["range"]) == "ct.laod"
    assert "unknown-attribute" in Path(unquote(urlparse(found["codeDescription"]["href"]).path)).read_text()


def test_each_analysed_version_is_pushed_once(editor):
    editor.create("k.py", COPY)
    for text in (COPY + "# note\n", TYPO, COPY):
        editor.pushed("k.py")
        editor.rewrite("k.py", text)
    editor.compiled()
    first = editor.versions["k.py"] - 3
    assert [(each["version"] - first, len(each["diagnostics"])) for each in editor.told(PUBLISH)] == [
        (0, 0),
        (1, 0),
        (2, 1),
        (3, 0),
    ]


def test_a_file_without_tile_code_is_left_alone(editor):
    at = editor.create("plain.py", "import math\n\ndef f(:\n    return math.sqrt(math.‸\n")
    assert editor.pushed("plain.py") == []
    for method in ("hover", "completion", "signatureHelp", "definition"):
        assert not editor.ask(method, "plain.py", position=at)
    assert not editor.ask("codeLens", "plain.py")
    assert not editor.ask("documentSymbol", "plain.py")


def test_a_fault_in_a_closed_helper_is_shown_there_with_its_callers(editor):
    create_count(editor)
    editor.replace("count.py", "    ct.store", "    checked(Y)\n    ct.store")
    [found] = editor.findings("checks.py")
    callers = [each["location"] for each in found["relatedInformation"]][:2]
    assert [editor.text_in(editor.name(each["uri"]), each["range"]) for each in callers] == [
        "require_small(index)",
        "checked(Y)",
    ]
    assert editor.findings("count.py") == []
    editor.configure(markCallers=True)
    assert editor.rules("count.py") == [(found["code"], 11)]
    editor.close("count.py")
    assert editor.findings("checks.py") == []


def test_a_helper_that_never_mentions_cutile_gets_its_findings_in_one_push(editor):
    editor.create("plain.py", "def twice(x):\n    return x + x\n")
    editor.create("k.py", "from plain import twice\n" + COPY.replace("0), x)", "0), twice(x))"))
    editor.compiled()
    editor.replace("plain.py", "x + x", "x.T")
    assert [each["code"] for each in editor.pushed("plain.py")] == ["unknown-attribute"]


def test_deleted_and_renamed_files(editor):
    create_count(editor)
    editor.save("checks.py", CHECKS.replace("< LIMIT", "< LIMTI"))
    assert editor.rules("checks.py") == [("undefined-name", 7)]
    editor.save("guards.py", (editor.folder / "checks.py").read_text())
    editor.save("checks.py", None)
    assert editor.rules("checks.py") == editor.rules("count.py") == []
    editor.replace("count.py", "from checks", "from guards")
    assert editor.rules("guards.py") == [("undefined-name", 7)]
    editor.save("count.py", None)  # Still open, so still checked.
    assert editor.rules("guards.py") == [("undefined-name", 7)]


def test_a_moved_folder_is_reported_without_its_files(editor):
    editor.save("old/sizes.py", "WIDTH = 48\n")
    editor.create("k.py", "from old.sizes import WIDTH\n" + COPY.replace("(4, TILE)", "(4, WIDTH)"))
    assert editor.rules("k.py") == [("tile-size", 9)]
    (editor.folder / "old").rename(editor.folder / "new")
    changes = [{"uri": editor.uri("old"), "type": 3}, {"uri": editor.uri("new"), "type": 1}]
    editor.notify("workspace/didChangeWatchedFiles", {"changes": changes})
    assert editor.rules("k.py") == []
    editor.replace("k.py", "old", "new")
    assert editor.rules("k.py") == [("tile-size", 9)]


@pytest.mark.parametrize(
    "broken", ["    y = ct.exp(x", "    y = (x +", "    if", '    y = "open', "    y = x."]
)
def test_a_broken_line_costs_only_itself(editor, broken):
    editor.create("k.py", COPY + f"{broken}\n    ct.bid(7)\n" + OTHER.replace("32,", "33,"))
    assert editor.rules("k.py") == [("python-syntax", 10), ("invalid-axis", 11), ("tile-size", 17)]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("    ", "\t"),
        lambda text: text.replace("\n\n\n", "\n\f\n# \u2028\x85\n"),
        lambda text: text.replace("    x =", "    é = '🙂'; x ="),
    ],
    ids=["crlf", "cr", "bom", "tabs", "form feed", "emoji"],
)
def test_files_as_people_save_them(editor, resave):
    editor.create("k.py", resave(COPY))
    editor.replace("k.py", "load", "laod")
    [found] = editor.findings("k.py")
    assert editor.text_in("k.py", found["range"]) == "ct.laod"
    editor.replace("k.py", "laod", "load")
    assert editor.findings("k.py") == []


def test_utf8_positions(start):
    editor = start({**PUSHING, "general": {"positionEncodings": ["utf-8", "utf-16"]}})
    assert editor.capabilities["positionEncoding"] == "utf-8"
    editor.create("k.py", TYPO.replace("    x =", "    é = '🙂'; x ="))
    [found] = editor.pushed("k.py")
    assert found["range"]["start"] == {"line": 7, "character": len("    é = '🙂'; x = ".encode())}
    change = {"range": found["range"], "text": "ct.load"}
    document = {"uri": editor.uri("k.py"), "version": 2}
    editor.notify("textDocument/didChange", {"textDocument": document, "contentChanges": [change]})
    assert editor.findings("k.py") == []


@pytest.mark.parametrize(
    "uri",
    [
        "file:///c%3A/Users/Zo%C3%AB/my%20k.py",
        "file:///C:/k.py",
        "file://share/team/k.py",
        "untitled:Untitled-1",
    ],
)
def test_the_clients_spelling_of_a_uri_comes_back(editor, uri):
    editor.open(uri, TYPO)
    assert [each["code"] for each in editor.pushed(uri)] == ["unknown-attribute"]


def test_a_client_that_pulls(start):
    editor = start(PULLING)
    assert editor.capabilities["diagnosticProvider"]["interFileDependencies"]
    editor.create("sizes.py", "WIDTH = 64\n")
    editor.create("k.py", "from sizes import WIDTH\n" + COPY.replace("(4, TILE)", "(4, WIDTH)"))
    first = editor.ask("diagnostic", "k.py")
    assert (first["kind"], first["items"]) == ("full", [])
    assert editor.ask("diagnostic", "k.py", previousResultId=first["resultId"])["kind"] == "unchanged"
    assert not editor.told("workspace/diagnostic/refresh")
    editor.replace("sizes.py", "64", "48")
    second = editor.ask("diagnostic", "k.py", previousResultId=first["resultId"])
    assert [each["code"] for each in second["items"]] == ["tile-size"]
    assert editor.told("workspace/diagnostic/refresh")
    editor.save("closed.py", TYPO)
    assert [each["code"] for each in editor.ask("diagnostic", "closed.py")["items"]] == ["unknown-attribute"]
    assert not editor.told(PUBLISH)


def test_a_client_that_watches_no_files_catches_up_on_a_save(start):
    editor = start({})
    create_count(editor)
    assert editor.rules("checks.py") == []
    (editor.folder / "checks.py").write_text(CHECKS.replace("< LIMIT", "< LIMTI"))
    editor.notify("textDocument/didSave", {"textDocument": {"uri": editor.uri("count.py")}})
    assert editor.rules("checks.py") == [("undefined-name", 7)]


def test_each_folder_has_its_settings_and_they_are_reloaded(editor, tmp_path):
    second = tmp_path / "second"
    editor.save(
        "../second/pyproject.toml", '[tool.tilescope]\nseverity = { unknown-attribute = "warning" }\n'
    )
    added = [{"uri": second.as_uri(), "name": "second"}]
    editor.notify("workspace/didChangeWorkspaceFolders", {"event": {"added": added, "removed": []}})
    names = ["k.py", second / "k.py"]
    for name in names:
        editor.create(name, TYPO)

    def severities():
        return [[each["severity"] for each in editor.findings(name)] for name in names]

    assert severities() == [[1], [2]]
    editor.save("pyproject.toml", '[tool.tilescope]\nexclude = ["k.py"]\n')
    assert severities() == [[], [2]]
    editor.save("pyproject.toml", "[tool.tilescope]\nignroe = []\n")
    assert severities() == [[1], [2]]
    [complaint] = editor.told("window/showMessage")
    assert "ignroe" in complaint["message"]
    editor.notify("workspace/didChangeWorkspaceFolders", {"event": {"added": [], "removed": added}})


def test_closed_files_are_checked_on_request(editor):
    editor.save("deep/k.py", TYPO)
    assert editor.rules("deep/k.py") == []
    editor.answers["workspace/configuration"] = [{"checkClosedFiles": True, "run": {"device": "gpu"}}]
    editor.notify("workspace/didChangeConfiguration", {"settings": None})
    [complaint] = editor.until(lambda: editor.told("window/showMessage"))
    assert "tilescope.run.device must be auto or cuda or cpu" in complaint["message"]
    assert editor.rules("deep/k.py") == [("unknown-attribute", 8)]


def test_branches_that_every_signature_skips_are_dimmed(editor):
    def dimmed():
        editor.compiled()
        return [
            editor.text_in("k.py", each["range"]) for each in editor.pushed("k.py") if each.get("tags") == [1]
        ]

    editor.create("k.py", COPY + "    if TILE > 64:\n        x = x + 1\n    else:\n        x = x - 1\n")
    assert dimmed() == ["x = x + 1"]
    editor.replace("k.py", "TILE=64", "TILE=128")
    assert dimmed() == ["x = x - 1"]
    editor.replace("k.py", "@ct", "# tile-sig: TILE=32\n@ct")
    assert dimmed() == []


def test_a_notebook_is_one_program(editor):
    notebook = {"uri": editor.uri("n.ipynb"), "version": 1}
    imports, kernel, sizes = (f"vscode-notebook-cell:/n.ipynb#{name}" for name in ("a", "b", "c"))

    def item(uri, text):
        return {"uri": uri, "languageId": "python", "version": 1, "text": text}

    def change(**cells):
        editor.notify(
            "notebookDocument/didChange", {"notebookDocument": notebook, "change": {"cells": cells}}
        )

    body = COPY.split("\n\n\n")[1].replace("(4, TILE)", "(4, WIDTH)")
    cells = [{"kind": 2, "document": uri} for uri in (imports, kernel)]
    editor.notify(
        "notebookDocument/didOpen",
        {
            "notebookDocument": {**notebook, "notebookType": "jupyter-notebook", "cells": cells},
            "cellTextDocuments": [
                item(imports, "%pip install x\nimport cuda.tile as ct"),
                item(kernel, body),
            ],
        },
    )
    assert editor.rules(kernel) == [("undefined-name", 5)]
    splice = {"start": 1, "deleteCount": 0, "cells": [{"kind": 2, "document": sizes}]}
    change(structure={"array": splice, "didOpen": [item(sizes, "!ls\nWIDTH = 48\n")]})
    assert editor.rules(kernel) == [("tile-size", 5)]
    change(textContent=[{"document": {"uri": sizes, "version": 2}, "changes": [{"text": "WIDTH = 16"}]}])
    assert editor.rules(kernel) == editor.rules(imports) == []
    hover = editor.ask("hover", kernel, position={"line": 4, "character": 4})
    assert "float16[4, 16]" in hover["contents"]["value"]
    assert hover["range"]["start"] == {"line": 4, "character": 4}
    assert [lens["command"]["title"] for lens in editor.ask("codeLens", kernel)] == ["Show IR", "Show CUDA"]
    change(structure={"array": {"start": 1, "deleteCount": 1}, "didClose": [{"uri": sizes}]})
    assert editor.rules(kernel) == [("undefined-name", 5)]
    editor.notify("notebookDocument/didClose", {"notebookDocument": notebook, "cellTextDocuments": []})
    assert editor.rules(kernel) == []
