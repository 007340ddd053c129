"""Run a command, and print its seconds, peak memory in kB and exit status.

usage: python -I -S measure.py SECONDS_ALLOWED COMMAND...

Linux counts the parent's memory into a child's peak, so this parent imports next to nothing.
"""

import os
import signal
import sys
import time


def main() -> None:
    allowed, *command = sys.argv[1:]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    child = os.posix_spawnp(command[0], command, os.environ, file_actions=quiet)
    signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
    signal.alarm(int(allowed))
    _, status, usage = os.wait4(child, 0)
    seconds = time.perf_counter() - start
    signal.alarm(0)
    print(seconds, usage.ru_maxrss, os.waitstatus_to_exitcode(status))


if __name__ == "__main__":
    main()
