"""`run_script` and `run_read_script`: Python that calls tools, so that their results stay out of the context.

`Scripts` admits a script and watches its limits. A `Worker` runs it in a Monty process, after `prelude`,
which defines `call`. Each `call` comes back to `InnerCalls`, which sends it through the pipeline as a child
`ToolCall` and notes it in `Writes`. `source`, `mistakes` and `output` do no I/O.
"""

from gateway.pipeline.scripts.scripts import Scripts
from gateway.pipeline.scripts.worker import why_unavailable

__all__ = ["Scripts", "why_unavailable"]
