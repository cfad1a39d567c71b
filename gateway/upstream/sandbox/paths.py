"""Paths as the kernel sees them. Landlock grants a whole tree, and cannot take a part out again."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

_MOST_LINKS = 40  # as in the kernel


def real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def follow(path: Path) -> tuple[Path, list[Path]]:
    """The real path, and where each link on the way lies. Whoever can replace one decides where it leads."""
    links: list[Path] = []
    at, ahead = Path(), list(path.absolute().parts)
    while ahead and len(links) < _MOST_LINKS:
        step = Path(os.path.normpath(at / ahead.pop(0)))
        try:
            ahead[:0] = step.readlink().parts
            links.append(step)
        except OSError:
            at = step
    return (links[-1] if ahead else at), links


def with_links(paths: Iterable[Path]) -> set[Path]:
    """Where the paths really are, and the links that lead there."""
    return {each for end, links in map(follow, paths) for each in (end, *links)}


def first_inside(folder: Path, paths: Iterable[Path]) -> Path | None:
    return min((path for path in paths if path.is_relative_to(folder)), default=None)


def first_around(path: Path, folders: Iterable[Path]) -> Path | None:
    return min((folder for folder in folders if path.is_relative_to(folder)), default=None)


def entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def carved(path: Path, hidden: Collection[Path]) -> Iterator[Path]:
    """The largest trees that cover the real path `path`, apart from what is `hidden`."""
    if first_around(path, hidden):
        return
    if not (inside := [each for each in hidden if each.is_relative_to(path)]):
        yield path
        return
    for entry in entries(path):
        if not os.path.islink(entry):  # noqa: PTH114  # a link leads only to what is granted anyway
            yield from carved(entry, inside)
