"""The blocks of a function, in an order in which the ways through each round of a loop meet before the next."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from plainsvm.validation.targets.bounds.machine import Effect, Instruction


@dataclass(frozen=True)
class Block:
    start: int
    effects: Sequence[Effect]
    count: int
    last: Instruction
    last_address: int
    end: int


@dataclass(frozen=True)
class Flow:
    order: list[Block]
    """The head of a loop stands here twice: before the loop, and after it for the next round."""
    first: dict[int, int]
    again: dict[int, int]
    """Both by a block's address, give places in the order."""


def control_flow(entry: int, decode: Callable[[int], Instruction], following: Callable[[int], list[int]]) -> Flow:
    """`following` gives the addresses that can come after an instruction's, apart from those of calls."""
    edges: dict[int, list[int]] = {}
    waiting = [entry]
    while waiting:
        if (address := waiting.pop()) not in edges:
            edges[address] = following(address)
            waiting += edges[address]
    ways_in = Counter([entry, entry, *(goal for goals in edges.values() for goal in goals)])

    def goes_straight_on(address: int) -> bool:
        instruction = decode(address)
        plain = instruction.target is None and not instruction.split
        return plain and bool(edges[address]) and ways_in[address + instruction.size] == 1

    inner = {edges[address][0] for address in edges if goes_straight_on(address)}
    blocks = {}
    for start in (address for address in edges if address not in inner):
        addresses = [start]
        while goes_straight_on(addresses[-1]):
            addresses += edges[addresses[-1]]
        parts, last = list(map(decode, addresses)), addresses[-1]
        effects = [effect for part in parts for effect in part.effects]
        blocks[start] = Block(start, effects, sum(part.count for part in parts), parts[-1], last, last + parts[-1].size)
    order = _weak_topological_order({start: edges[block.last_address] for start, block in blocks.items()})
    again = {start: place for place, start in enumerate(order)}
    first = {start: place for place, start in reversed(list(enumerate(order)))}
    return Flow([blocks[start] for start in order], first, again)


def _weak_topological_order(edges: Mapping[int, list[int]]) -> list[int]:
    """Bourdoncle's. The nodes come as a depth-first search found them, so the first of a loop is an entry to it."""
    index = {node: n for n, node in enumerate(edges)}
    links = [(index[node], index[goal]) for node, goals in edges.items() for goal in goals if goal in index]
    if not links:
        return list(edges)
    graph = coo_array(([True] * len(links), tuple(zip(*links, strict=True))), shape=(len(index), len(index)))
    labels = connected_components(graph, connection="strong")[1].tolist()
    members: dict[int, list[int]] = {}
    for node, label in zip(edges, labels, strict=True):
        members.setdefault(label, []).append(node)
    sorter = TopologicalSorter[int](dict.fromkeys(members, ()))
    for source, goal in links:
        if labels[source] != labels[goal]:
            sorter.add(labels[goal], labels[source])
    order = []
    for label in sorter.static_order():
        head, *body = members[label]
        order.append(head)
        if body or head in edges[head]:
            order += [*_weak_topological_order({node: edges[node] for node in body}), head]
    return order
