"""`budget`: stops a user's function that runs away on arguments that perhaps no word gives it."""

# The wrappers in `signal` convert to enums, which on Python 3.11 costs more than a whole budget.
import _signal  # type: ignore[import-not-found]
import sys
import threading
from time import monotonic, thread_time
from types import FrameType
from typing import Any

from ahat._limits import current_limits
from ahat.errors import LimitError

_TICK_SECONDS = 0.05
_TICK_LINES = 4096
_MOST_NEW_BYTES = 2**30


class OverBudget(LimitError):
    """A block under `budget` was stopped."""


class _Expired(BaseException):
    """It is no `Exception`, so that the function's own handlers let it pass."""


class _Thread(threading.local):
    budget: "budget | None" = None
    has_alarm = False


_thread = _Thread()


class alarm:
    """A context manager that borrows the alarm signal, if it can, for all the budgets inside it.

    The signal slows nothing and also interrupts one long `**`. A timer of CPU time is free, but on
    Linux it would coarsen `time.process_time`.
    """

    _handler = None

    def __enter__(self) -> None:
        if _thread.has_alarm or threading.current_thread() is not threading.main_thread():
            return
        # A handler that compiled code installed reads as None, and could not be put back.
        if sys.platform != "win32" and _signal.getsignal(_signal.SIGALRM) is not None:
            delay, self._interval = _signal.setitimer(_signal.ITIMER_REAL, 0)
            self._due = monotonic() + delay if delay else None
            self._handler = _signal.signal(_signal.SIGALRM, self._on_tick)
            _thread.has_alarm = True
            _signal.setitimer(_signal.ITIMER_REAL, _TICK_SECONDS, _TICK_SECONDS)

    def __exit__(self, *exception: object) -> None:
        handler, self._handler = self._handler, None
        if handler is not None:
            _signal.setitimer(_signal.ITIMER_REAL, 0)
            _thread.has_alarm = False
            _signal.signal(_signal.SIGALRM, handler)
            if self._due is not None:
                delay = max(self._due - monotonic(), 1e-6)
                _signal.setitimer(_signal.ITIMER_REAL, delay, self._interval)

    def _on_tick(self, number: int, frame: FrameType | None) -> None:
        if self._due is not None and monotonic() >= self._due:
            self.__exit__()  # The program's own alarm goes first.
        elif _thread.budget is not None:
            _thread.budget.check(frame)


class budget:
    """A context manager that raises `OverBudget` past `trace_seconds` or a gigabyte of memory.

    Where the `alarm` cannot be had (Windows, or another thread than the main one), a trace function
    keeps the watch. Inside another budget it does nothing.
    """

    _alarm: alarm | None = None
    _started: float | None = None
    _peak: int | None = None
    _excess: str | None = None
    _lines = 0

    def __enter__(self) -> "budget":
        if _thread.budget is None:
            self._frame = sys._getframe(1)
            if not _thread.has_alarm:
                self._alarm = alarm()
                self._alarm.__enter__()
                if not _thread.has_alarm and sys.gettrace() is None:
                    sys.settrace(self._on_line)
            _thread.budget = self
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if _thread.budget is not self:
            return
        _thread.budget = None
        if self._alarm is not None:
            self._alarm.__exit__()
            if sys.gettrace() == self._on_line:
                sys.settrace(None)
        del self._frame
        # Even a bare `except:` in the function cannot hide that it was stopped.
        if self._excess is not None and not isinstance(error, KeyboardInterrupt):
            raise OverBudget(self._excess) from None

    def renew(self) -> None:
        """Count the time afresh from here."""
        self._started = None

    def _on_line(self, frame: FrameType, event: str, arg: object) -> Any:
        self._lines += 1
        if self._lines % _TICK_LINES == 0:
            self.check(frame)
        return None if frame.f_globals.get("__name__", "").startswith("ahat.") else self._on_line

    def check(self, frame: FrameType | None) -> None:
        """Stop the block, which is now in `frame`, if it is past the budget."""
        while frame is not None and frame is not self._frame:
            if frame.f_code is budget.__exit__.__code__:
                return
            if frame.f_code.co_filename.startswith("<frozen importlib"):
                # An import is no runaway, and stopping it would leave a module half made.
                self._started = self._peak = None
            frame = frame.f_back
        now, peak, seconds = thread_time(), _peak_bytes(), current_limits().trace_seconds
        self._started = now if self._started is None else self._started
        self._peak = peak if self._peak is None else self._peak
        if now - self._started > seconds:
            self._excess = f"it runs for longer than the limit trace_seconds = {seconds}"
        elif peak - self._peak > _MOST_NEW_BYTES:
            self._excess = "it takes over a gigabyte of memory"
        if self._excess is not None:
            raise _Expired


def _peak_bytes() -> int:
    if sys.platform == "win32":
        return 0
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024
