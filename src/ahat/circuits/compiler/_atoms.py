"""Atoms and tables: how the compiler holds a value that depends on the word.

An atom is in exactly one of its states on every word, and has wires that tell which. A value is a
table with an axis per atom, or a constant. Either holds codes: small ints that stand for numbers.
"""

from collections.abc import Callable, Iterable, Sequence
from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ahat.circuits._gates import TRUE_WIRE, Addends, Gates

IMPOSSIBLE, NO_VALUE, ZERO_CODE, ONE_CODE = range(4)
"""The first codes. No word reaches an impossible entry; some word may reach one with no value."""

Entries: TypeAlias = NDArray[Any]
States: TypeAlias = tuple[int, ...]

ONE_HOT_DEPTH, TALLY_DEPTH = 2, 3
"""The most levels that `among` adds to an atom's own wires: OR and NOT; threshold, AND and OR."""


class Atom:
    """A variable with `size` states. `number` orders the axes of tables."""

    def __init__(self, gates: Gates, number: int, size: int) -> None:
        self.gates, self.number, self.size = gates, number, size
        self._among: dict[States, int] = {}

    def among(self, states: States) -> int:
        """The wire for "the atom is in one of these states", which are in ascending order."""
        if states not in self._among:
            self._among[states] = TRUE_WIRE if len(states) == self.size else self._build(states)
        return self._among[states]

    def _build(self, states: States) -> int:
        raise NotImplementedError


class OneHot(Atom):
    """A group of wires of which exactly one is true: a token, or a value turned into gates."""

    def __init__(self, gates: Gates, number: int, wires: Sequence[int]) -> None:
        super().__init__(gates, number, len(wires))
        self.wires = wires

    def _build(self, states: States) -> int:
        if 2 * len(states) <= self.size + 1:
            return self.gates.or_(self.wires[state] for state in states)
        others = set(range(self.size)).difference(states)
        return self.gates.not_(self.gates.or_(self.wires[state] for state in others))


class Tally(Atom):
    """A weighted count of wires. State s is the sum `sums[s]`, so states are ordered.

    The first state also holds any lower sum, and the last any higher one. Any other sum that is not
    listed is one that no word gives, or lies between two states that no table tells apart.

    If the sum follows from counts of tokens, `basis` lists those, and `by_basis()` gives the state
    for each combination of them, or −1 where there is none.
    """

    basis: tuple[Atom, ...] = ()
    by_basis: Callable[[], Entries]

    def __init__(self, gates: Gates, number: int, terms: Addends, sums: Sequence[int]) -> None:
        super().__init__(gates, number, len(sums))
        self.terms, self.sums = terms, sums

    def _build(self, states: States) -> int:
        present = set(states)
        starts = [state for state in states if state - 1 not in present]
        ends = [state for state in states if state + 1 not in present]
        return self.gates.or_(map(self._between, starts, ends))

    def _between(self, low: int, high: int) -> int:
        above = TRUE_WIRE if low == 0 else self.gates.at_least(self.terms, self.sums[low])
        below = (
            TRUE_WIRE if high == self.size - 1 else self.gates.at_most(self.terms, self.sums[high])
        )
        return self.gates.and_((above, below))


class ValueTable:
    """A value as a function of atoms. `codes` lists what it can be, in ascending order."""

    __slots__ = ("_hash", "atoms", "codes", "entries")

    def __init__(self, atoms: tuple[Atom, ...], entries: Entries, codes: tuple[int, ...]) -> None:
        self.atoms, self.entries, self.codes = atoms, entries, codes
        self._hash = 0

    def __hash__(self) -> int:
        self._hash = self._hash or hash((self.atoms, self.entries.tobytes()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, ValueTable)
            and self.atoms == other.atoms
            and self.entries.tobytes() == other.entries.tobytes()
        )

    def along(self, atoms: tuple[Atom, ...]) -> Entries:
        """The entries, shaped to broadcast over these atoms, which include the table's own."""
        if atoms == self.atoms:
            return self.entries
        return self.entries.reshape([atom.size if atom in self.atoms else 1 for atom in atoms])


Value: TypeAlias = int | ValueTable


def make_value(atoms: tuple[Atom, ...], entries: Any) -> Value:
    """The value with these entries, without the axes that make no difference to it."""
    entries = np.asarray(entries, np.int32).reshape([atom.size for atom in atoms])
    if entries.size < 256:
        found = sorted(set(entries.ravel().tolist()))
    else:
        ordered = np.sort(entries, axis=None)
        found = ordered[np.append(True, ordered[1:] != ordered[:-1])].tolist()
    codes: tuple[int, ...] = tuple(found[found[0] == IMPOSSIBLE :])
    if len(codes) == 1:
        return codes[0]
    for axis in reversed(range(len(atoms))):
        if len(atoms) > 1:
            merged = entries.max(axis, keepdims=True)
            if ((entries == merged) | (entries == IMPOSSIBLE)).all():
                atoms, entries = atoms[:axis] + atoms[axis + 1 :], merged.squeeze(axis)
    return ValueTable(atoms, entries, codes)


def codes_of(value: Value) -> tuple[int, ...]:
    """Every code that the value can take."""
    return (value,) if isinstance(value, int) else value.codes


def atoms_of(values: Iterable[Value]) -> tuple[Atom, ...]:
    """The atoms that any of the values depend on, in order."""
    return in_order(
        atom for value in values if isinstance(value, ValueTable) for atom in value.atoms
    )


def in_order(atoms: Iterable[Atom]) -> tuple[Atom, ...]:
    """The distinct atoms, as the axes of a table."""
    return tuple(sorted(set(atoms), key=lambda atom: atom.number))


def cells(atoms: Iterable[Atom]) -> int:
    """The entries of a table over these atoms."""
    return prod(atom.size for atom in atoms)
