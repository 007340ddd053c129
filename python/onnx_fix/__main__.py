"""`python -m onnx_fix` is the `onnx-fix` command, for when its folder is not on PATH."""

import os
import signal
import subprocess
import sys

from onnx_fix import Error, find_binary

if __name__ == "__main__":
    try:
        binary = find_binary()
    except Error as error:
        print(f"onnx-fix: {error}", file=sys.stderr)
        sys.exit(2)
    if sys.platform == "win32":
        # There execv leaves the shell before the command ends. Ctrl-C reaches the command itself.
        signal.signal(signal.SIGINT, lambda number, frame: None)
        sys.exit(subprocess.call([binary, *sys.argv[1:]]))
    os.execv(binary, [str(binary), *sys.argv[1:]])
