"""For a program that runs under `takt gpu run`. Otherwise it does nothing.

    import takt_gpu

    with takt_gpu.job():  # with --budget and --period
        result = model(frame).cpu()  # launches, and waits for the result

    for batch in batches:
        train(batch)
        takt_gpu.iteration(save=write_checkpoint)
"""

import contextlib
import ctypes
import functools
import sys
import traceback
from typing import Callable, Iterator, Optional

_Save = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)


@functools.lru_cache(maxsize=None)
def _find(name: bytes, *arguments: type) -> Callable[..., int]:
    address = ctypes.c_void_p()
    with contextlib.suppress(OSError, AttributeError):
        ctypes.CDLL("libcuda.so.1").cuGetProcAddress(name, ctypes.byref(address), 11030, ctypes.c_uint64(0))
    if not address.value:
        return lambda *_: 0
    return ctypes.CFUNCTYPE(ctypes.c_int, *arguments)(address.value)


@contextlib.contextmanager
def job() -> Iterator[None]:
    """One job. The next is expected a period after this one begins."""
    _find(b"takt_gpu_begin_job")()
    try:
        yield
    finally:
        _find(b"takt_gpu_end_job")()


def iteration(save: Optional[Callable[[], object]] = None) -> None:
    """Ends an iteration, and waits while it is another program's turn.

    To move the program, takt calls `save`. If that returns, the program exits here and is started again on another
    GPU. If it raises, the program goes on where it is.
    """
    interrupts: list[BaseException] = []

    def try_to_save(_state: object) -> int:
        try:
            assert save is not None
            save()
            return 0
        except Exception:
            traceback.print_exc()
        except BaseException as interrupt:  # It can't pass through C.
            interrupts.append(interrupt)
        return 1

    if _find(b"takt_gpu_iteration", _Save, ctypes.c_void_p)(_Save(try_to_save) if save else _Save(0), None):
        sys.exit(0)
    if interrupts:
        raise interrupts[0]
