from pathlib import Path
from typing import Annotated, Any

import typer

from gateway.cli.options import ConfigFile, DataDir, Json
from gateway.cli.output import BAD_USAGE, fail, print_json, print_rows, say
from gateway.cli.remote import Key


def evaluate(
    queries: Annotated[
        Path, typer.Argument(metavar="QUERIES.jsonl", help='One {"query": ..., "relevant": [...]} a line.')
    ],
    limit: Annotated[int, typer.Option(min=1, max=50, help="How many hits count.")] = 5,
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", help="Ask this gateway, and start no servers from the configuration."
        ),
    ] = None,
    key: Key = None,
    as_json: Json = False,
    config: ConfigFile = None,
    data_dir: DataDir = None,
) -> None:
    """Measure search on your own catalogue, and list the queries that it misses."""
    from gateway.cli import evaluation, process
    from gateway.cli.eval_backends import search_here, search_there

    try:
        cases = evaluation.read_cases(_text_of(queries))
    except evaluation.BadQueries as error:
        fail(f"{queries} cannot be used:\n{error}", BAD_USAGE)
    searching = search_there(url, key) if url else search_here(config, data_dir)

    async def measure() -> None:
        async with searching as search:
            report = await evaluation.evaluate(cases, search, limit)
        if as_json:
            print_json(report)
        else:
            _print(report)

    process.run(measure(), quiet=True)


def _text_of(file: Path) -> str:
    from gateway.config import ConfigError
    from gateway.config.source import MAX_FILE_BYTES, decode_source

    try:
        with file.open("rb") as opened:
            data = opened.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            fail(f"{file} is over {MAX_FILE_BYTES >> 20} MiB. Split it.", BAD_USAGE)
        return decode_source(file, data).text
    except OSError as error:
        fail(f"Cannot read {file}: {error.strerror}.", BAD_USAGE)
    except ConfigError as error:
        fail(error.problems[0], BAD_USAGE)


def _print(report: dict[str, Any]) -> None:
    typer.echo(
        f"{report['queries']} queries: hit@1 {report['hitAt1']}%, "
        f"hit@{report['limit']} {report['hitAtLimit']}%, "
        f"mean reciprocal rank {report['meanReciprocalRank']}\n"
        f"With the tail of further names, a right tool is shown for {report['shownWithTail']}%.\n"
    )
    print_rows(report["misses"], if_none="No query was missed.")
    if lines := report["linesInTail"]:
        typer.echo(f"Missed, but named in the tail: line {', '.join(map(str, lines))}")
    if unknown := report["unknownTools"]:
        say(f"Not in the catalogue, so never found: {', '.join(map(repr, unknown))}")
    for note in report["notes"]:
        say("".join(filter(str.isprintable, note)))
