"""Spread chunks over the machine's cores."""

import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from itertools import islice
from typing import Any

import cv2
import loky

from passerby.archive.worker import Method, Outcome, Worker
from passerby.detect.teacher import Teacher
from passerby.errors import PasserbyError
from passerby.scene.model import SiteModel
from passerby.video.recording import Chunk

_LEAST_SECONDS = 120.0
"""For less video than this, starting processes takes longer than they save."""
_MOST_ON_A_GPU = 3
"""Each holds its own copy of the teacher on the card."""
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"), "1")

_in_this_process: tuple[Worker, Any]


def cores() -> int:
    """How many this process may use, minding containers' limits."""
    return loky.cpu_count()


def process(
    chunks: Sequence[Chunk], method: Method, teacher: Teacher, workers: int, advance: Callable[[float], None]
) -> Iterator[Outcome]:
    """The outcome of each chunk, as it is finished. A caller's own detector stays in the caller's process."""
    workers = min(workers, len(chunks))
    if workers > _MOST_ON_A_GPU and isinstance(method, SiteModel) and not method.student and teacher.on_gpu:
        workers = _MOST_ON_A_GPU
    if workers < 2 or not isinstance(method, SiteModel) or sum(c.end - c.start for c in chunks) < _LEAST_SECONDS:
        worker = Worker(method, teacher)
        yield from (worker.process(chunk, advance) for chunk in chunks)
        return

    # Unlike multiprocessing's, loky's processes do not run the caller's script again.
    news = loky.backend.get_context().Queue()
    setup = method, teacher.folder, max(teacher.threads // workers, 1), news
    pool = loky.ProcessPoolExecutor(workers, initializer=_start, initargs=setup, env=_ONE_THREAD, timeout=30)
    waiting, running = iter(chunks), set[Any]()
    try:
        while running := running | {pool.submit(_process, c) for c in islice(waiting, 2 * workers - len(running))}:
            done, running = wait(running, 0.25, FIRST_COMPLETED)
            while not news.empty():
                advance(news.get())
            yield from (future.result() for future in done)
    except loky.BrokenProcessPool as error:
        raise PasserbyError(
            "A worker was killed, perhaps for lack of memory; run again with fewer --workers to carry on from here."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


def _start(model: SiteModel, folder: Any, threads: int, news: Any) -> None:
    global _in_this_process
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C, and ends its workers.
    cv2.setNumThreads(1)
    _in_this_process = Worker(model, Teacher(folder, threads=threads)), news


def _process(chunk: Chunk) -> Outcome:
    worker, news = _in_this_process
    return worker.process(chunk, news.put)
