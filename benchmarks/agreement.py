"""The long comparisons with NVIDIA's compiler. The tests run slices of them.

python benchmarks/agreement.py generated [COUNT [FIRST_SEED]]
python benchmarks/agreement.py mutants [EVERY_NTH_KERNEL]
"""

import sys
import warnings
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.excerpts import published_kernels
from support.generated_trials import compare
from support.mutant_trials import mutants_for, try_mutant


def generated(count=20_000, first=0):
    outcomes = Counter()
    for seed in range(first, first + count):
        outcome, theirs, ours = compare(seed)
        outcomes[outcome] += 1
        if outcome in ("disputed", "crashed"):
            print(f"{outcome}, seed {seed}: NVIDIA {theirs}; ours {ours}", flush=True)
    print(dict(outcomes))
    return outcomes["disputed"]


def mutants(step=1):
    kernels, counts, families = published_kernels()[::step], Counter(), set()
    for kernel in kernels:
        for mutant in mutants_for(kernel):
            trial = try_mutant(kernel, mutant)
            if trial.theirs.accepted:
                facts = {
                    "accepted": True,
                    "false error": trial.declared,
                    "false error, no signature": trial.bare,
                }
            else:
                families.add(mutant.family)
                facts = {
                    "rejected": True,
                    "missed": not trial.found,
                    "several errors": len(trial.declared) > 1,
                }
                counts["found with no signature"] += trial.found_bare
            _, *faults = [name for name, holds in facts.items() if holds]
            counts.update(name for name, holds in facts.items() if holds)
            if faults:
                where = f"{kernel.file} {kernel.name}, {mutant.family} at line {mutant.line}"
                print(
                    f"{faults}: {where}: NVIDIA {trial.theirs}; ours {trial.declared or trial.bare}",
                    flush=True,
                )
    print(f"{len(kernels)} kernels, {len(families)} families: {dict(counts)}")
    return counts["false error"] + counts["missed"]


if __name__ == "__main__":
    warnings.simplefilter("ignore", SyntaxWarning)  # Some kernels are wrong on purpose.
    match sys.argv[1:]:
        case ["generated" | "mutants" as name, *numbers]:
            sys.exit(bool(globals()[name](*map(int, numbers))))
        case _:
            sys.exit(__doc__)
