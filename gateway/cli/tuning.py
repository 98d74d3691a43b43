"""Settings of the whole process. A command may choose them; the library must leave them to its program.

Imports are deferred, since `before_imports` has to run first.
"""

import gc
import os
import sys
from io import TextIOWrapper

M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3


def before_imports() -> None:
    gc.disable()  # imports make no garbage
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # looking for them reads every package's metadata
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's idle threads would spin beside the start
    for stream in (sys.stdout, sys.stderr):
        if sys.platform == "win32" and isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)  # a pipe would get the ANSI code page


def defer_validators() -> None:
    """Have pydantic build each validator on first use. The SDK has 500 models, and a run needs a few dozen."""
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True


def before_serving() -> None:
    from ctypes import CDLL

    gc.freeze()  # modules never become garbage, and would lengthen every pause of the collector
    # Catalogs and large messages are many small objects without cycles. Young collections stay short, full ones rare.
    gc.set_threshold(15_000, 3, 100)
    gc.enable()
    sys.setswitchinterval(0.0002)  # the event loop waits this long for a busy thread after each system call
    # Left alone, glibc comes to keep blocks of up to 32 MB on its heap, where a message that grows is copied
    # while all calls wait. A block with a mapping of its own grows in place, and goes back to the system afterwards.
    if sys.platform == "linux" and (set_option := getattr(CDLL(None), "mallopt", None)):
        set_option(M_MMAP_THRESHOLD, 2**20)
        set_option(M_TRIM_THRESHOLD, 4 * 2**20)
