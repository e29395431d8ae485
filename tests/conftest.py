import faulthandler
import signal
import sys
import threading
import time

import pytest


@pytest.fixture
def ctrl_c_raises():
    """A shell starts its background jobs with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def interrupt(ctrl_c_raises):
    """Runs a call that would take hours, and requires that Ctrl-C ends it.

    Another thread sends the signal, which it can do only if C++ has let go of the GIL. It waits
    until `ready()`, or by default until the call has had long enough to be in C++.
    """

    def run(call, ready=None):
        ended, start = threading.Event(), time.process_time()
        ready = ready or (lambda: time.process_time() > start + 0.3)

        def press():
            while not ended.wait(0.02):
                if ready():
                    return signal.raise_signal(signal.SIGINT)

        # The limit only turns a hang into a failure.
        faulthandler.dump_traceback_later(300, exit=True, file=sys.__stderr__)
        threading.Thread(target=press).start()
        try:
            with pytest.raises(KeyboardInterrupt):
                call()
        finally:
            ended.set()
            faulthandler.cancel_dump_traceback_later()

    return run
