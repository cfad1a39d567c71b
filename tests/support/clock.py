import time
from unittest.mock import patch


def stopped_clock(seconds_ago=0):
    """Stop this process's wall clock for a `with` block, so that nothing expires however long that takes."""
    now = time.time() - seconds_ago
    return patch.object(time, "time", lambda: now)
