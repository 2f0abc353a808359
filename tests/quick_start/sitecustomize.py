"""For the fixture `quick_start`. Garbage collection is nearly half the cost of importing a framework."""

import atexit
import gc

gc.set_threshold(1_000_000)
atexit.register(gc.freeze)  # The first in runs last. Then the interpreter does not collect as it exits.
