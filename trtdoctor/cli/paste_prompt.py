"""Reads a pasted log from a terminal."""

import os
import sys

_END_OF_INPUT = b"\x04"


def read_paste() -> bytes:
    if sys.platform == "win32":
        print("Paste the log, then press Enter, Ctrl-Z and Enter:", file=sys.stderr)
        return sys.stdin.buffer.read()
    import termios

    # In its line-editing mode a terminal drops all but the first 4,095 characters of a line, and logs have longer ones.
    terminal = sys.stdin.fileno()
    usual, unedited = termios.tcgetattr(terminal), termios.tcgetattr(terminal)
    unedited[3] &= ~termios.ICANON
    unedited[6][termios.VMIN], unedited[6][termios.VTIME] = 1, 0
    pasted = bytearray()
    try:
        termios.tcsetattr(terminal, termios.TCSANOW, unedited)
        print("Paste the log, then press Ctrl-D:", file=sys.stderr)
        while (data := os.read(terminal, 1 << 16)) and _END_OF_INPUT not in data:
            pasted += data
    finally:
        termios.tcsetattr(terminal, termios.TCSANOW, usual)
    print(file=sys.stderr)
    return bytes(pasted) + data.partition(_END_OF_INPUT)[0]
