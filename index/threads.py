"""Worker threads that do not hold the process open.

`ThreadPoolExecutor` joins its threads at exit, even after `shutdown(wait=False)`. Ctrl-C would then wait
for the rest of a model's download, a batch of embeddings or the tokenising of a large catalog.
"""

# Imported early: libraries import it as they load, which fails noisily if that happens during exit.
import concurrent.futures.thread  # noqa: F401
import queue
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")
_Jobs = queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]

_LONGEST_STEP_SECONDS = 60.0
_WORK_SECONDS, _PAUSE_SECONDS = 0.001, 0.0005


class Worker:
    """Runs jobs in order on one daemon thread, which ends when the worker is garbage-collected."""

    def __init__(self, name: str) -> None:
        self._jobs: _Jobs = queue.SimpleQueue()
        threading.Thread(target=_work, args=[self._jobs], name=name, daemon=True).start()
        weakref.finalize(self, self._jobs.put, None)

    def submit(self, job: Callable[..., T], *arguments: object) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put((future, partial(job, *arguments)))
        return future


def _work(jobs: _Jobs) -> None:
    while job := jobs.get():
        _run(*job)
        # The job may hold the last reference to a model, and freeing that runs C++.
        with finish_before_exit():
            del job


def _run(future: Future[T], job: Callable[[], T]) -> None:
    if not future.set_running_or_notify_cancel():
        return
    try:
        future.set_result(job())
    except Exception as error:
        future.set_exception(error)
    except BaseException as error:
        # A panic in a Rust extension, or a library's sys.exit, must not stop the event loop.
        future.set_exception(RuntimeError(repr(error)))


def with_pauses(items: Iterable[T]) -> Iterator[T]:
    """Yield the items to a loop on a worker thread, and let go of the interpreter's lock every millisecond.

    A thread that runs Python without a pause makes the event loop wait 5 ms for the lock at every read.
    """
    since = time.perf_counter()
    for item in items:
        yield item
        if time.perf_counter() - since > _WORK_SECONDS:
            time.sleep(_PAUSE_SECONDS)
            since = time.perf_counter()


@contextmanager
def finish_before_exit() -> Iterator[None]:
    """Makes exit wait for a step that a daemon thread cannot safely be stopped in.

    Stopped inside C++, it aborts the process. Stopped inside an import, it can keep the import lock
    and hang the process. Never wrap a wait for the network.
    """
    done = threading.Event()
    threading.Thread(target=done.wait, args=[_LONGEST_STEP_SECONDS], name="index-exit", daemon=False).start()
    try:
        _halt_if_exiting(done)
        yield
    finally:
        _halt_if_exiting(done)
        done.set()


def _halt_if_exiting(done: threading.Event) -> None:
    # Block for good. Raising would not do, because unwinding frees tensors, and that runs C++ too.
    if threading.current_thread().daemon and not threading.main_thread().is_alive():
        done.set()
        threading.Event().wait()
