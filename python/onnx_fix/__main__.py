"""`python -m onnx_fix` is the `onnx-fix` command, for when its folder is not on PATH."""

import os
import sys

from onnx_fix import Error, find_binary

if __name__ == "__main__":
    try:
        binary = find_binary()
    except Error as error:
        print(f"onnx-fix: {error}", file=sys.stderr)
        sys.exit(2)
    os.execv(binary, [str(binary), *sys.argv[1:]])
