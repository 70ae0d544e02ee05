"""Every kernel and helper is found and checked, however it is declared."""

# ruff: noqa: E501

import sys

import pytest

from support.project import Project


def names(project, name="main.py"):
    return [(each.name, each.helper) for each in project.check(name).kernels]


def test_every_form_of_declaration(tmp_path):
    project = Project(
        tmp_path,
        {
            "marks.py": """
                import cuda.tile as ct
                tuned = ct.kernel(occupancy=2)
                def experimental(kernel):
                    kernel.note = "new"
                    return kernel
            """,
            "main.py": """
                import cuda.tile as ct
                from cuda.tile import kernel as entry
                from marks import experimental, tuned
                from nowhere import registered

                @entry
                def aliased(X):
                    ct.nothing(X)  # error: unknown-attribute

                @tuned
                def preset(X):
                    ct.nothing(X)  # error: unknown-attribute

                @registered
                @experimental
                @ct.kernel(num_ctas=ct.ByTarget(sm_100=2))
                def stacked(X):
                    ct.nothing(X)  # error: unknown-attribute

                def plain(X):
                    ct.nothing(X)  # error: unknown-attribute
                wrapped = ct.kernel(plain, occupancy=2)
                again = ct.kernel(stacked._pyfunc, occupancy=4)

                try:
                    if again:
                        @ct.kernel
                        def guarded(X):
                            ct.nothing(X)  # error: unknown-attribute
                except ImportError:
                    pass

                class Layer:
                    @staticmethod
                    @ct.kernel
                    def in_class(X):
                        ct.nothing(X)  # error: unknown-attribute

                    def forward(self):
                        import cuda.tile as local
                        @local.kernel
                        def in_method(X):
                            local.nothing(X)  # error: unknown-attribute
            """,
        },
    )
    expected = ["aliased", "preset", "stacked", "plain", "guarded", "in_class", "in_method"]
    assert names(project) == [(name, False) for name in expected]
    project.assert_marks()


def test_ct_from_another_module(tmp_path):
    files = {
        "compat.py": "try:\n    import cuda.tile as ct\nexcept ImportError:\n    ct = None",
        "main.py": "from compat import ct\n@ct.kernel\ndef k(X):\n    ct.nothing(X)  # error: unknown-attribute",
    }
    Project(tmp_path, files).assert_marks()


def test_a_factorys_variables_are_symbols_or_unknown(tmp_path):
    text = """
        import cuda.tile as ct

        def make(TILE, activation, config, wide: bool):
            HALF = TILE // 2
            ODD = 3

            @ct.kernel
            def k(X):
                x = activation(ct.load(X, (0,), (HALF,))) * config.scale
                if wide:
                    x = x.astype(config.dtype)
                y = ct.zeros((TILE,), ct.int32) + ct.zeros((ODD - 2,), ct.int32)
                z = ct.zeros((ODD,), ct.int32)  # error: tile-size
            return k
    """
    Project(tmp_path, {"main.py": text}).assert_marks()


def test_a_decorator_under_the_kernels_takes_effect(tmp_path):
    text = """
        import functools
        import cuda.tile as ct
        from nowhere import rewrite

        def twice(body):
            @functools.wraps(body)
            def wrapper(X, N):
                body(X, N)
                body(X, 3)
            return wrapper

        @ct.kernel
        @twice
        def followed(X, N: ct.Constant[int]):
            ct.store(X, (0,), ct.zeros((N,), X.dtype))  # error: tile-size

        @ct.kernel
        @rewrite
        def opaque(X):
            assert ct.bid(0)
    """
    project = Project(tmp_path, {"main.py": text})
    project.assert_marks()
    assert [(each.name, each.coverage) for each in project.check().kernels][1:] == [("opaque", "none")]


@pytest.mark.skipif(sys.version_info < (3, 12), reason="this Python lacks the syntax")
def test_type_statements_and_parameters_are_defined(tmp_path):
    text = "import cuda.tile as ct\ntype Size = int\n@ct.kernel\ndef a(n: Size): pass\n@ct.kernel\ndef b[T](x: T): pass"
    Project(tmp_path, {"main.py": text}).assert_marks()


def test_hints(tmp_path):
    text = """
        import cuda.tile as ct
        from nowhere import probe
        CTAS = 3

        @ct.kernel(
            num_ctas=CTAS,  # error: invalid-hint
            occupancy=ct.ByTarget(sm_90=2, default=64),  # error: invalid-hint
            opt_level=probe(),
            num_warps=4,  # error: invalid-hint
        )
        def k(): pass

        k.replace_hints(occupancy=ct.ByTarget(hopper=2))  # error: invalid-hint

        def host(config):
            k.replace_hints(occupancy=config.occupancy, num_ctas=None)
            ct.kernel(k._pyfunc, opt_level=4)  # error: invalid-hint
            with raises(ValueError):
                k.replace_hints(occupancy=0)
    """
    Project(tmp_path, {"main.py": text}).assert_marks()


def test_helpers_that_no_kernel_calls(tmp_path):
    text = """
        import cuda.tile as ct
        import torch

        def inner(x):
            return ct.nothing(x)  # error: unknown-attribute

        def outer(x):
            return ct.exp(inner(x))

        @ct.function
        def marked(x):
            return [x]  # error: unsupported-syntax

        def called(x):
            return ct.exp(x)

        @ct.kernel
        def k(X):
            ct.store(X, (0,), called(ct.load(X, (0,), (4,))).astype(X.dtype))

        def grid(n):
            return [ct.cdiv(n, 4)]

        def host(stream, x):
            assert x.is_cuda
            ct.launch(stream, (1,), k, (x,))

        def make_activation(names):
            return {name: lambda x: ct.exp(x) for name in names}

        def make_function(names):
            return [ct.function(name) for name in names]

        def converts(x):
            return [ct.float32(x), torch.empty(3)]
    """
    project = Project(tmp_path, {"main.py": text})
    assert names(project) == [("outer", True), ("marked", True), ("k", False)]
    project.assert_marks()


def test_a_helpers_file_shows_what_its_callers_find(tmp_path):
    files = {
        "p/__init__.py": "from .inner import zeros as blank",
        "p/inner.py": """
            import cuda.tile as ct
            def zeros(n):
                return ct.zeros((n,), ct.float32)  # error: tile-size
        """,
        "middle.py": "import cuda.tile as ct, p\ndef ones(n):\n    return ct.exp(p.blank(n))",
        "main.py": """
            import cuda.tile as ct
            from middle import ones
            @ct.kernel
            def k(X):
                ct.store(X, (0,), ones(3))
        """,
    }
    project = Project(tmp_path, files)
    result = project.check("p/inner.py")
    assert [each.name for each in result.callers] == ["k"]
    assert not result.kernels
    assert [frame.function for frame in result.diagnostics[0].stack] == ["zeros", "ones", "k"]
    project.assert_marks()


@pytest.mark.parametrize("text", ["def broken(:", "import ctypes as ct\ndef f(x):\n    return [ct.cast(x)]"])
def test_a_file_with_no_tile_code_is_silent(tmp_path, text):
    result = Project(tmp_path, {"main.py": text}).check()
    assert (result.has_tile_code, result.diagnostics) == (False, ())


def test_a_named_file_must_be_python(tmp_path):
    project = Project(tmp_path, {"main.py": "Dear reader, hello."})
    [found] = project.workspace.check(project.path("main.py"), explicit=True).diagnostics
    assert found.rule == "python-syntax"
