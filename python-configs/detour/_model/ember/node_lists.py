"""The node lists of load files: "0-13,20", or a call of one of Ember's generators."""

import random
import re

from detour._base.errors import DetourError

_MOST_NODES = 2**22


def _numbers(words: list[str], *counts: int) -> list[int]:
    """There must be one of these counts of them."""
    if len(words) not in counts or not all(re.fullmatch(r"\d{1,7}", word) for word in words):
        raise DetourError(
            f"the generator needs {counts[0]} whole numbers below 10,000,000 there, not "
            f"{','.join(words)!r:.60}. Correct them."
        )
    return [int(word) for word in words]


def _limited(count: int) -> int:
    if count > _MOST_NODES:
        raise DetourError(f"the list has more than {_MOST_NODES:,} nodes. Shorten it.")
    return count


def _literal(text: str) -> list[int]:
    nodes: list[int] = []
    for part in re.split(r"[,;\s]+", re.sub(r"\s*-\s*", "-", text).strip(",; ")):
        match = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span:
            raise DetourError(f"{part!r:.60} is no node or range. Write a list like 0-13,20.")
        _limited(len(nodes) + len(span))
        nodes += span
    return nodes


class NodeLists:
    """Reads one file's lists in order: its quality-of-service generator deals from one pool."""

    def __init__(self) -> None:
        self._pool: list[int] | None = None
        self._random = random.Random(0)

    def read(self, text: str) -> tuple[list[int], int]:
        """The nodes, and their traffic class."""
        call = re.fullmatch(
            r"(?i)generateNidList=generateNidList(\w+)\((.*)\)", "".join(text.split())
        )
        if call is None:
            return _literal(text), 0
        name, words = call[1].lower(), call[2].split(",")
        if name == "qos":
            total, traffic_class = _numbers(words[:2], 2)
            method = "".join(words[2:3]).lower()
            return self._deal(_limited(total), method, words[3:]), traffic_class
        if name == "range":
            start, count = _numbers(words, 2)
            return list(range(start, start + _limited(count))), 0
        if name == "interval":
            start, count, step = _numbers(words, 3)
            return [start + i * step for i in range(_limited(count))], 0
        if name == "group":
            start, groups, size, step = _numbers(words, 4)
            return [start + i // size * step + i % size for i in range(_limited(groups * size))], 0
        if name == "random":
            total, start, count = _numbers(words, 3)
            # Ember's own seed, so that the file means the same nodes here.
            order = random.Random(0xF00DBEEF).sample(range(_limited(total)), total)
            return order[start : start + count], 0
        raise DetourError(f"the generator {call[1]!r:.60} is not supported. Write the nodes out.")

    def _deal(self, total: int, method: str, words: list[str]) -> list[int]:
        if self._pool is None:
            self._pool = list(range(total))
        pool = self._pool
        if method == "interval":
            start, step, *count = _numbers(words, 2, 3)
            pool.sort()
            dealt = pool[start :: max(step, 1)][: count[0] if count else None]
        elif method in ("linear", "random", "random-linear"):
            size, *seed = _numbers(words, 1, 2)
            if seed:
                self._random.seed(seed[0])
            if method == "linear":
                pool.sort()
            else:
                self._random.shuffle(pool)
            dealt = pool[:size] if method == "random" else sorted(pool[:size])
        else:
            raise DetourError(
                f"there is no allocation {method!r:.60}. Use linear, random, random-linear or "
                "interval."
            )
        taken = set(dealt)
        self._pool = [node for node in pool if node not in taken]
        return dealt
