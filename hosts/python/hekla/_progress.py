"""Progress on a terminal."""

import sys
import threading


class ProgressLine:
    """One line, which is gone once its task is done."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_shown = False
        self.show()

    def __call__(self, task: str, done: int, total: int) -> None:
        with self._lock:
            if self._is_shown:
                sys.stderr.write("\r\x1b[K" + (f"{task}: {100 * done // total}%" if done < total else ""))
                sys.stderr.flush()

    def show(self) -> None:
        self._is_shown = sys.stderr.isatty()

    def hide(self) -> None:
        """Before other text, which it would write over."""
        self("", 1, 1)
        self._is_shown = False
