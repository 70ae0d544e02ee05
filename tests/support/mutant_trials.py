"""Judges the mutants of published kernels by both compilers."""

import random
from typing import NamedTuple

from support import oracle
from support.excerpts import with_signature
from support.mutants import Mutant, mutants_of
from support.verdicts import PATH, Checked, agrees, reported_errors


class Trial(NamedTuple):
    mutant: Mutant
    theirs: oracle.Verdict
    declared: list[oracle.Verdict]  # Our errors with the signature.
    bare: list[oracle.Verdict]  # Our errors with none.

    @property
    def found(self):
        return any(agrees(error, self.theirs) for error in self.declared)

    @property
    def found_bare(self):
        return any(self.theirs.line in (None, error.line) for error in self.bare)


def _lines_reached(kernel, source):
    observations = Checked(source, kernel.name, observe=True).compile(kernel.signature).observations
    return {each.location.span().line for each in observations}


def mutants_for(kernel, seed=0):
    """Each has the kernel's signature in a comment, and its mistake on a line that the signature reaches."""
    source, _ = with_signature(f"import math\n{kernel.excerpt}", kernel.name, kernel.signature)
    reached = _lines_reached(kernel, source)
    return list(mutants_of(source, reached, random.Random(f"{kernel.file} {kernel.name} {seed}")))


def try_mutant(kernel, mutant, judge=oracle.judge_source):
    declared = reported_errors(mutant.source)
    bare = reported_errors(mutant.source.replace("# tile-sig:", "#"))
    theirs = judge(mutant.source, kernel.name, kernel.signature, PATH)
    if theirs.accepted and bare:  # Its verdict says nothing of an arm that the signature skips.
        reached = _lines_reached(kernel, mutant.source)
        bare = [error for error in bare if error.line in reached]
    if theirs.accepted and (declared or bare):  # The back end is slow, so it only settles disputes.
        theirs = judge(mutant.source, kernel.name, kernel.signature, PATH, cubin=True)
    return Trial(mutant, theirs, declared, bare)
