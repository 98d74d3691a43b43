"""`toolsift` without garbage collection. At SIGUSR1 it says how many large texts only the collector could free."""

import gc
import signal

from gateway.__main__ import main


def report(*_):
    gc.set_debug(gc.DEBUG_SAVEALL)
    gc.collect()
    held = gc.get_referents(*gc.garbage)
    held += gc.get_referents(*(each for each in held if type(each) is dict and not gc.is_tracked(each)))
    large = {id(each) for each in held if isinstance(each, str | bytes | bytearray) and len(each) > 10**6}
    gc.set_debug(0)
    gc.garbage.clear()
    del held
    gc.collect()
    print(f"Large texts in cycles: {len(large)}", flush=True)


gc.enable = lambda: None
signal.signal(signal.SIGUSR1, report)
main()
