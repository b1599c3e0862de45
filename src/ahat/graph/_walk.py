"""The order in which to visit an expression, with no recursion on its depth."""

from collections.abc import Callable, Container, Iterable, Sequence
from typing import TypeVar

_Item = TypeVar("_Item")


def postorder(
    roots: Iterable[_Item],
    children: Callable[[_Item], Sequence[_Item]],
    known: Container[_Item] = (),
) -> list[_Item]:
    """Everything under `roots` that is not `known`, once, from the left, after its children."""
    order: list[_Item] = []
    seen: set[_Item] = set()
    path: list[_Item] = []
    pending = [iter(list(roots))]
    while pending:
        for item in pending[-1]:
            if item not in seen and item not in known:
                seen.add(item)
                path.append(item)
                pending.append(iter(children(item)))
                break
        else:
            pending.pop()
            order += path[-1:]
            del path[-1:]
    return order
