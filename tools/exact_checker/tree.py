"""Walks the trees of graphs and of cells."""

from dataclasses import replace

from .arithmetic import ONE, Vector
from .claims import check_leaf
from .lines import sides
from .problem import Problem
from .ranges import Ranges
from .reader import Reader
from .regions import Region, split
from .rejection import require

#: The Taylor, norms, halving and tangents claims.
WITHOUT_ADVICE = 21, 22, 25, 26


def replay_graph_tree(problem: Problem, file: Reader) -> Vector | None:
    """Returns the leaves' bounds, or None at a claim that holds no advice for this checker."""
    inputs, outputs = sides(problem)
    box = (*(problem.domain[k] for k in problem.free), (ONE, ONE))
    pending, bounds = [Region(box, (0, inputs.lines() * outputs.lines() - 1))], []
    while pending:
        region, tag = pending.pop(), file.byte()
        if tag in WITHOUT_ADVICE:
            return None
        if tag in (1, 2, 3, 4):
            ranges = Ranges(problem, region).work_out()
            region = replace(region, ranges=ranges.of, current=True, empty=ranges.empty)
        if tag in (1, 2, 3, 4, 9, 10, 11, 12):
            pending += reversed(split(problem, region, tag % 8, file))
        else:
            bounds.append(check_leaf(problem, region, tag, file))
    return bounds


def skim_cell_tree(file: Reader) -> Vector:
    """Returns the leaves' bounds, unchecked."""
    bound, leaves, pending = file.number(), 0, 1
    while pending:
        tag = file.byte()
        require(tag in (0, 1, 3, 4, 24), f"a node with the tag {tag} is not covered")
        for field in {0: (file.count,) * 2, 4: (file.count,), 24: ()}.get(
            tag, (file.count, file.number)
        ):
            field()
        leaves, pending = leaves + (tag == 24), pending + (-1 if tag == 24 else 1)
    return [bound] * leaves
