import sys

from tile_runtime.cli import main

sys.exit(main())
