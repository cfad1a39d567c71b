import threading

from index.threads import Worker


def test_a_workers_thread_finishes_its_jobs_and_ends_with_it():
    worker, release = Worker("test"), threading.Event()
    worker.submit(release.wait)
    last = worker.submit(threading.current_thread)

    del worker
    release.set()

    last.result().join(10)
    assert not last.result().is_alive()
