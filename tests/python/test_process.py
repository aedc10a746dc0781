"""Living in the user's process: the GIL, progress, signals and other libraries."""

import contextlib
import importlib.util
import io
import os
import signal
import sys
import threading
import types

import kinkbound as kb
import numpy as np
import pytest

HARD = """
import numpy as np, kinkbound as kb
random = np.random.default_rng(0)
hard = kb.Network(*(random.normal(size=shape) for shape in [(150, 30), 150, (1, 150)]))
"""


def press_ctrl_c(line):
    signal.raise_signal(signal.SIGINT)


def test_ctrl_c_stops_a_silent_call_and_keeps_its_bracket(hard_weights):
    # The timer's thread can run only if the search has released the GIL.
    def fire_once_searching():
        while sys._current_frames()[threading.main_thread().ident].f_code.co_name != "<lambda>":
            done.wait(0.01)
        done.wait(0.05)
        os.kill(os.getpid(), signal.SIGINT)

    done = threading.Event()
    threading.Thread(target=fire_once_searching, daemon=True).start()
    with pytest.raises(kb.Interrupted) as caught:
        kb.certify(hard_weights, time_limit=100, certificate=True, progress=False)
    result = caught.value.result
    assert result.status == "interrupted"
    assert kb.verify(hard_weights, result.certificate).upper == result.upper


def test_ctrl_c_in_training_keeps_the_network():
    rows = np.random.default_rng(0).normal(size=(200, 9))
    with pytest.raises(KeyboardInterrupt) as caught:
        kb.fit((rows[:, 1:], rows[:, 0]), width=16, mse=0.01, steps=10**7, progress=press_ctrl_c)
    assert caught.value.result.interrupted
    assert caught.value.result.network.inputs == 8


def test_an_exception_in_a_callback_propagates(hard_weights):
    lines = []

    def fail(line):
        lines.append(line)
        raise LookupError("mine")

    with pytest.raises(LookupError, match="mine"):
        kb.certify(hard_weights, time_limit=100, progress=fail)
    assert len(lines) == 1
    assert "<= L <=" in lines[0]


class Screen(io.StringIO):
    """Presses Ctrl-C on seeing the first line."""

    def __init__(self, terminal):
        super().__init__()
        self.isatty = lambda: terminal

    def flush(self):
        if self.getvalue().count("\r") == 1:
            press_ctrl_c("")


@pytest.mark.parametrize("place", ["terminal", "notebook", "forced"])
def test_progress_is_drawn_and_wiped(hard_weights, monkeypatch, place):
    monkeypatch.setenv("TERM", "xterm")
    if place == "notebook":
        shell = types.SimpleNamespace(kernel=object())
        monkeypatch.setitem(
            sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: shell)
        )
    redirect = contextlib.redirect_stdout if place == "notebook" else contextlib.redirect_stderr
    with redirect(Screen(place == "terminal")) as screen, pytest.raises(kb.Interrupted):
        kb.certify(hard_weights, time_limit=100, progress=True if place == "forced" else None)
    assert "<= L <=" in screen.getvalue()
    *_, line, blanks, rest = screen.getvalue().split("\r")
    assert (blanks, rest) == (" " * len(line), "")


def test_a_pipe_gets_no_progress(hard_weights, capfd):
    assert kb.certify(hard_weights, time_limit=0.3).status == "time_limit"
    assert capfd.readouterr() == ("", "")


def test_python_can_end_during_a_call_in_a_daemon_thread(python):
    program = """
import threading
started = threading.Event()
search = lambda: kb.certify(hard, time_limit=1000, progress=lambda line: started.set())
threading.Thread(target=search, daemon=True).start()
started.wait()
"""
    assert python(HARD + program).stderr == b""


def test_importing_disturbs_nothing(python):
    program = """
import ctypes, os, sys
import numpy

def environment():
    entries = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    count = next(k for k in range(10**6) if entries[k] is None)
    return sorted(entries[:count]), len(os.listdir("/proc/self/task"))

before = environment()
import kinkbound
assert environment() == before
kinkbound.floor(data=([0, 1], [0, 1]), mse=0)
kinkbound.certify(kinkbound.Network([[1]], None, [1]))
assert not {"torch", "onnx", "onnxruntime", "sklearn", "pandas", "scipy", "dask"} & set(sys.modules)
assert not hasattr(ctypes.CDLL(kinkbound._core.__file__), "cblas_dgemm")
"""
    python(program, env={**os.environ, "OPENBLAS_NUM_THREADS": "2"})
    python(program, env={k: v for k, v in os.environ.items() if k != "OPENBLAS_NUM_THREADS"})


USES = {
    "kinkbound": """
network = kinkbound.Network([[3, 4]], None, [1])
network.save("model.onnx")
assert 4.99 < kinkbound.certify("model.onnx").lower <= 5
""",
    "onnx": "onnx.checker.check_model(onnx.load('model.onnx'))",
    "onnxruntime": """
session = onnxruntime.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])
assert session.run(None, {session.get_inputs()[0].name: [[1.0, 1.0]]})[0][0, 0] == 7
""",
    "torch": "assert (torch.ones(99, 99) @ torch.ones(99, 99))[0, 0] == 99",
}


@pytest.mark.parametrize("step", [1, -1])
def test_other_libraries_work_in_either_order(python, tmp_path, step):
    names = [name for name in USES if importlib.util.find_spec(name)]
    imports = [f"import {name}" for name in names[::step]]
    python("\n".join([*imports, *(USES[name] for name in names)]), cwd=tmp_path)
