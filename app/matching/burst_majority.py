"""The vote among the frames of a burst: a face is named only if most of them agree."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from app.matching.matcher import Probe, Verdict
from app.search.index import Neighbour


class Vote(NamedTuple):
    """What the distances say of a face in one frame. `nearest` is the nearest people or the claimed one."""

    frame: int
    probe: Probe
    verdict: Verdict
    nearest: list[Neighbour]


def majority(votes: Iterable[Vote], voters: int) -> Vote:
    """Return the best frame of the majority that names one person, or else a frame that names nobody."""
    by_person: defaultdict[int | None, list[Vote]] = defaultdict(list)
    for vote in votes:
        agreeing = by_person[vote.nearest[0].person if vote.verdict.match else None]
        agreeing.append(vote)
        if 2 * len(agreeing) > voters:  # the other frames need not be described
            break
    else:
        agreeing = by_person[None] or [vote._replace(verdict=Verdict("ambiguous", vote.verdict.threshold))]
    return min(agreeing, key=lambda vote: vote.nearest[0].distance if vote.nearest else math.inf)
