"""The examples in the docstrings of NVIDIA's installed package print here what they say they print."""

import inspect
import itertools
import re
import textwrap

import pytest

from support.programs import tile_run

oracle = pytest.importorskip("cuda.tile")

_DIRECTIVE = re.compile(r"^( *)\.\. test(code|output)::\n((?:\1 +:.*\n)*)((?:\1 +.*\n| *\n)*)", re.MULTILINE)
_PROGRAM = """\
import torch
import cuda.tile as ct
stream = torch.cuda.current_stream()
"""


def documented():
    for name in oracle.__all__:
        thing = getattr(oracle, name)
        yield name, thing
        if inspect.isclass(thing):
            yield from ((f"{name}.{key}", member) for key, member in vars(thing).items() if key[0] != "_")


def examples():
    for name, thing in documented():
        blocks = _DIRECTIVE.findall(f"{inspect.getdoc(thing) or ''}\n")
        for (_, kind, options, code), (_, following, _, output) in itertools.pairwise(blocks):
            if (kind, following) == ("code", "output") and "multicast" not in name.lower():
                code = textwrap.dedent(code)
                if "kernel_wrapper" in options:
                    body = textwrap.indent(code, "    ")
                    code = f"@ct.kernel\ndef kernel():\n{body}\nct.launch(stream, (1,), kernel, ())"
                yield name, _PROGRAM + code, textwrap.dedent(output).strip()


def agree(output, expected):
    """Our errors are in our own words."""
    if expected.startswith("Traceback"):
        return output.startswith("Traceback") and "Static" in output
    return output.split() == expected.split()


def test_examples_print_what_is_documented(tmp_path):
    found = list(examples())
    assert len(found) > 100
    for number, (_, code, _) in enumerate(found):
        (tmp_path / f"example{number}.py").write_text(code)
    (tmp_path / "main.py").write_text(
        f"for number in range({len(found)}):\n"
        "    try:\n"
        "        __import__(f'example{number}')\n"
        "    except Exception as error:\n"
        "        print('Traceback', type(error).__name__)\n"
        "    print('=====')\n"
    )
    outputs = tile_run("--device", "cpu", "main.py", cwd=tmp_path)[1].split("=====\n")[:-1]
    wrong = [
        f"{name}:\n{code}\nprinted:\n{output}documented:\n{expected}\n"
        for (name, code, expected), output in zip(found, outputs, strict=True)
        if not agree(output, expected)
    ]
    assert not wrong, "\n".join(wrong)
