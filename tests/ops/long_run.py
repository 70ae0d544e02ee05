"""Checks more calls than the tests do: `cd tests && python -m ops.long_run --seeds 500`."""

import argparse
import re

from ops import checks
from ops.calls import NAMES, random_call


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=200, help="how many calls of each operation")
    parser.add_argument("--only", default="", help="a regular expression for the operations' names")
    parser.add_argument("--check", action="append", choices=checks.ALL, help="one property; all by default")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.seeds)
    calls = [random_call(name, seed) for name in NAMES if re.search(options.only, name) for seed in seeds]
    total = 0
    for name in options.check or checks.ALL:
        count = 0
        for fault in checks.ALL[name](calls):
            count += 1
            print(fault, flush=True)
        print(f"{name}: {count} faults in {len(calls):,} calls", flush=True)
        total += count
    return int(total > 0)


if __name__ == "__main__":
    raise SystemExit(main())
