"""Runs cases in a child process, so that a crash or a hang costs only the case that caused it."""

import faulthandler
import multiprocessing
import signal
import traceback
import warnings
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection

import kinkbound

from .case import Case, Outcome, Settings, Unsound
from .families import check_one


def judged(check: Callable[[Case], None], case: Case) -> Outcome:
    try:
        check(case)
    except Unsound as error:
        case.outcome.find("unsound", str(error))
    except kinkbound.CertificateRejected as error:
        case.outcome.find("fresh certificate rejected", str(error))
    except kinkbound.InputError as error:
        if "float64" in str(error):  # Many networks here are meant to leave its range.
            case.count("refused as beyond float64")
        elif "no finite bound" in str(error):
            case.count("refused for an unbounded gain")
        else:
            case.outcome.find("refusal", str(error))
    except (RuntimeError, MemoryError) as error:
        case.outcome.find("internal error", repr(error))
    except Exception:
        case.outcome.find("test error", traceback.format_exc())
    return case.outcome


def work(
    check: Callable[[Case], None], settings: Settings, numbers: range, pipe: Connection
) -> None:
    faulthandler.enable()
    warnings.simplefilter("ignore", RuntimeWarning)  # NumPy's overflows, in the search for points
    for number in numbers:
        pipe.send(judged(check, Case(settings, number)))


def outcomes(
    settings: Settings, numbers: range, patience: float, check: Callable[[Case], None] = check_one
) -> Iterator[Outcome]:
    """One for each number, in order. After a case that ends the child, a new child goes on."""
    context = multiprocessing.get_context("fork")
    while numbers:
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=work, args=(check, settings, numbers, sender))
        child.start()
        sender.close()
        lost = None
        try:
            while numbers and lost is None:
                number, numbers = numbers[0], numbers[1:]
                try:
                    if receiver.poll(patience):
                        yield receiver.recv()
                        continue
                    finding = "hang", f"no answer in {patience:g} s"
                except EOFError:
                    child.join()
                    code = child.exitcode or 0
                    finding = (
                        "crash",
                        signal.Signals(-code).name if code < 0 else f"exit code {code}",
                    )
                lost = Outcome(number)
                lost.find(*finding)
        finally:
            child.kill()
            child.join()
            receiver.close()
        if lost is not None:
            yield lost
