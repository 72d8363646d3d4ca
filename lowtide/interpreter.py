"""Settings of the Python interpreter that suit the pipeline. They are for a whole process."""

import gc
import sys


def tune() -> None:
    # A batch is many small objects and almost no cycles, and each full collection walks torch.
    gc.set_threshold(50_000, 20, 20)
    # The committing thread gives up the interpreter's lock at every query and tensor operation.
    # By default it would then wait 5 ms for the reading thread to hand it back.
    sys.setswitchinterval(0.0002)
