"""Settings of the whole process. A command may choose them; the library must leave them to its program."""

import gc
import os
import sys

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def before_imports() -> None:
    gc.disable()  # imports make no garbage
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # looking for them reads every package's metadata


def before_the_sdk() -> None:
    """It has 500 models, of which a run uses a few dozen."""
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True


def before_serving() -> None:
    from ctypes import CDLL

    gc.freeze()  # modules never become garbage, and would lengthen every pause of the collector
    gc.set_threshold(50_000, 20, 100)  # catalogs are many small objects without cycles, in which it finds nothing
    gc.enable()
    # Left alone, glibc comes to keep blocks of up to 32 MB on its heap, where a message that grows is copied
    # while all calls wait. A block with a mapping of its own grows in place, and goes back to the system afterwards.
    if sys.platform == "linux" and (set_option := getattr(CDLL(None), "mallopt", None)):
        set_option(M_MMAP_THRESHOLD, 2**20)
        set_option(M_TRIM_THRESHOLD, 4 * 2**20)
