"""What a bystander notices of other people's loads:  python -m benchmarks.bystander [CASE ...]

The bystander calls every 20 ms. No call may be refused, or wait for over 250 ms of the gateway's CPU.
"""

import argparse
import sys
import traceback
from collections.abc import Awaitable, Callable
from typing import Any

import uvloop

from benchmarks.bystander import catalogue, crowding, floods, replicas, scripts, sizes, upheavals
from benchmarks.bystander.stage import Stage
from benchmarks.load.deployment import KEYWORDS_ONLY
from benchmarks.load.programs import open_bench
from benchmarks.load.report import Checks, print_table

MOST_MILLISECONDS = 250

Case = Callable[[Stage], Awaitable[None]]

_USUAL: list[Case] = [
    crowding.sessions,
    crowding.hung_server,
    crowding.abandoned_calls,
    crowding.streams,
    crowding.descriptors,
    crowding.lingering_children,
    catalogue.one_change,
    catalogue.one_change_large,
    catalogue.new_header,
    catalogue.wrong_names,
    catalogue.change_storm,
    catalogue.long_list,
    sizes.results_in_parts,
    sizes.locked_database,
    sizes.unread_results,
    sizes.many_rows,
    sizes.many_arrays,
    sizes.token_lookalike,
    replicas.frozen_replica,
    replicas.lost_commit,
]
_FURTHER: list[Case] = [
    floods.bad_keys,
    floods.calls,
    floods.searches,
    floods.lists,
    floods.noisy_server,
    floods.slow_sockets,
    sizes.many_uploads,
    sizes.large_table,
    sizes.table_in_parts,
    scripts.endless_scripts,
    scripts.greedy_scripts,
    scripts.calling_scripts,
    scripts.wordy_scripts,
    upheavals.idle_reload,
    upheavals.change_for_all,
    upheavals.server_restart,
    upheavals.morning,
]
CASES = {case.__name__.replace("_", "-"): case for case in (*_USUAL, *_FURTHER)}


def judge(name: str, stage: Stage, checks: Checks) -> list[object]:
    """Returns the case's row of the table, without its description."""
    found = stage.findings
    refused, cpu_milliseconds = sum(found.refusals.values()), 1000 * found.longest_cpu_seconds
    reasons = "".join(f"; {count} with “{reason}”" for reason, count in found.refusals.items())
    checks.expect(
        not refused, f"{name}: {refused} of the bystander's {found.served + refused} refused{reasons}"
    )
    checks.at_most(MOST_MILLISECONDS, cpu_milliseconds, f"{name}: longest wait in milliseconds of CPU")
    for holds, outcome in stage.outcomes:
        checks.expect(holds, f"{name}: {outcome}")
    waits = (f"{milliseconds:,.0f}" for milliseconds in (cpu_milliseconds, 1000 * found.longest_seconds))
    return [f"{refused} of {found.served + refused:,}", *waits, "; ".join(text for _, text in stage.outcomes)]


async def main(names: list[str], show_logs: bool, **settings: Any) -> int:
    checks, rows = Checks(), list[list[object]]()
    for name in names:
        async with open_bench() as bench:
            stage = Stage(bench, **settings)
            try:
                await CASES[name](stage)
                rows.append([f"`{name}`", CASES[name].__doc__, *judge(name, stage, checks)])
            except Exception:
                checks.expect(False, f"{name} broke off:\n{traceback.format_exc()}")
            if show_logs:
                print(stage.gateway.log())
    print_table(["Case", "Load", "Refused", "Longest wait: CPU ms", "Clock ms", "Outcome"], rows)
    return checks.exit_status


if __name__ == "__main__":
    listed = "\n".join(f"  {name:20}{case.__doc__}" for name, case in CASES.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"cases:\n{listed}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"by default, the first {len(_USUAL)}")
    parser.add_argument("--all", action="store_true", help="run every case")
    parser.add_argument("--keywords", action="store_true", help="a quicker run, without the embedding model")
    parser.add_argument("--logs", action="store_true", help="print each gateway's log")
    options = parser.parse_args()
    if unknown := [name for name in options.cases if name not in CASES]:
        parser.error(f"there is no case {unknown[0]}. Choose from:\n{listed}")
    settings = KEYWORDS_ONLY if options.keywords else {}
    names = options.cases or list(CASES)[: None if options.all else len(_USUAL)]
    sys.exit(uvloop.run(main(names, options.logs, **settings)))
