"""Run a command, then print its wall seconds, CPU seconds and peak bytes on standard error.

This is a process of its own because a child inherits its parent's peak memory, and the benchmark
holds large matrices.
"""

import os
import sys
import time


def main(command: list[str]) -> int:
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    wall = time.perf_counter() - start
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"\n{wall} {usage.ru_utime + usage.ru_stime} {peak}", file=sys.stderr)
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
