"""Noticing that a translation has begun to repeat itself."""

import re
from collections.abc import Sequence

SHORTEST_LOOP = 16  # tokens, over all of its turns
FEWEST_TURNS = 3

LAST_CYCLE = re.compile(rf"(?s)(.+?)\1{{{FEWEST_TURNS - 1},}}")
ANY_CYCLE = re.compile(r"(?s)(?=((.+?)\2+))")


def is_looping(tokens: Sequence[int], source: Sequence[int]) -> bool:
    """Whether the tokens end in a cycle with more turns than any in the source."""
    cycle = LAST_CYCLE.match(_as_string(tokens[::-1]))
    if not cycle or len(cycle[0]) < SHORTEST_LOOP:
        return False
    turns = (len(run) // len(unit) for run, unit in ANY_CYCLE.findall(_as_string(source)))
    return len(cycle[0]) // len(cycle[1]) > 1 + max(turns, default=1)


def _as_string(tokens: Sequence[int]) -> str:
    return "".join(map(chr, tokens))
