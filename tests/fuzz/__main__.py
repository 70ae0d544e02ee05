"""A long run: `python -m fuzz TARGET COUNT` in tests/. It saves one input for each place that fails."""

import argparse
import random
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from fuzz.targets import TARGETS, failures

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("target", choices=TARGETS)
parser.add_argument("count", type=int)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--save", type=Path, help="a folder for the inputs that fail")
options = parser.parse_args()

places = Counter()
with tempfile.TemporaryDirectory() as folder:
    inputs = TARGETS[options.target](random.Random(options.seed), Path(folder))
    for cause, text in failures(inputs, options.count):
        place = re.sub(r"(Error|Hang): .*\(", r"\1 (", cause, flags=re.DOTALL)
        places[place] += 1
        if places[place] == 1:
            name = f"{options.target}-{options.seed}-{len(places)}.py"
            print(name, ascii(cause), flush=True)
            if options.save:
                (options.save / name).write_text(text, encoding="utf-8", errors="replace")
print(f"{options.count} inputs, {places.total()} failures, {time.process_time():.0f} CPU seconds")
sys.exit(bool(places))
