import time
from unittest.mock import patch


def stopped_clock():
    """Stop this process's wall clock for a `with` block, so that nothing expires however long that takes."""
    now = time.time()
    return patch.object(time, "time", lambda: now)
