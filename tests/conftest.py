"""What every test gets."""

import signal

import pytest


@pytest.fixture(autouse=True)
def ctrl_c():
    """A shell starts its background jobs with SIGINT ignored, and their children inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    yield
    signal.signal(signal.SIGINT, before)
