import pytest

from support.lint_command import Folder


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "my project"
    path.mkdir()
    return Folder(path)
