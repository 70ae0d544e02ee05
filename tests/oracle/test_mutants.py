"""Published kernels, whole and with single mistakes: a slice of `benchmarks/agreement.py mutants`."""

import pytest

from support.excerpts import published_kernels, with_signature
from support.mutant_trials import mutants_for, try_mutant
from support.verdicts import PATH, Checked, reported_errors
from tile_compiler.ir.verifier import verify

FOUR = [
    ("softmax.py", "_softmax_kernel"),
    ("rms_norm.py", "_rms_norm_kernel_gather"),
    ("matmul.py", "_matmul_kernel"),
    ("attention.py", "_fmha_kernel"),
]


def test_kernels_that_nvidia_accepts_compile_to_sound_ir():
    for kernel in published_kernels():
        compilation = Checked(kernel.excerpt, kernel.name).compile(kernel.signature)
        assert [finding.message for finding in compilation.findings] == [], kernel
        if compilation.complete:
            verify(compilation.kernel)


@pytest.mark.parametrize(("file", "name"), FOUR)
def test_a_kernel_in_its_own_file_is_clean_and_planted_faults_are_found(file, name):
    wanted = f"tilegym/ops/cutile/{file}", name
    [kernel] = [each for each in published_kernels() if (each.file, each.name) == wanted]
    source, _ = with_signature(kernel.path.read_text(encoding="utf-8"), name, kernel.signature)
    result = Checked(source, name).workspace.check(PATH)
    assert [each.message for each in result.diagnostics if each.severity == "error"] == []
    assert [each.coverage for each in result.kernels if each.name == name] == ["full"]

    trials = [try_mutant(kernel, mutant) for mutant in mutants_for(kernel)]
    rejected = [trial for trial in trials if not trial.theirs.accepted]
    assert len(rejected) >= 10
    assert [
        (trial.mutant.family, trial.theirs, trial.declared) for trial in rejected if not trial.found
    ] == []


def test_mutants_get_one_error_on_nvidias_line():
    kernels = [each for each in published_kernels() if len(each.excerpt) < 4000][::14]
    assert not any(reported_errors(kernel.excerpt) for kernel in kernels)
    trials = [try_mutant(kernel, mutant) for kernel in kernels for mutant in mutants_for(kernel)]
    rejected = [trial for trial in trials if not trial.theirs.accepted]
    assert len({trial.mutant.family for trial in rejected}) >= 20
    assert [trial for trial in trials if trial.theirs.accepted and (trial.declared or trial.bare)] == []
    assert [trial for trial in rejected if not trial.found] == []
    assert sum(len(trial.declared) == 1 for trial in rejected) >= 0.99 * len(rejected)
    assert sum(trial.found_bare for trial in rejected) >= 0.8 * len(rejected)
