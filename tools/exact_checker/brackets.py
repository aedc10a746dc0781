"""Checks a certificate of `certify`."""

from fractions import Fraction

from .arithmetic import ZERO, dot, transposed
from .chain import is_piecewise_linear
from .enclosures import Box, enclose, holds_on_parts
from .lines import has_norm_within, sides
from .pieces import pieces
from .problem import Problem
from .reader import CELLS, GRAPH, Reader
from .rejection import Rejected, require
from .tree import replay_graph_tree, skim_cell_tree


def prove_anew(problem: Problem, bound: Fraction) -> str:
    """Proves the bound on the whole domain, and says how."""
    inputs, outputs = sides(problem)
    box = problem.free_box()
    if is_piecewise_linear(problem.layers):
        jacobians = [[row[:-1] for row in piece.outputs] for piece in pieces(problem.layers, box)]
        holds = all(has_norm_within(jacobian, bound, inputs, outputs) for jacobian in jacobians)
        require(holds, "a leaf does not prove its bound")
        return f"{len(jacobians)} linear pieces"

    def holds_on(part: Box) -> bool:
        columns = enclose(problem.layers, part).columns
        # The sum of the entries' sizes is at least any of a matrix's norms.
        radii = [sum(column.radii, ZERO) for column in columns]
        error = sum((dot(scaled, radii) for scaled in inputs.entries), ZERO)
        middle = transposed([column.middles for column in columns])
        return has_norm_within(middle, bound - error, inputs, outputs)

    if box is None:
        raise Rejected("smooth units are covered only on a box")
    require(holds_on_parts(box, holds_on), "a leaf does not prove its bound")
    return "halving the box"


def check_bracket(
    problem: Problem, file: Reader, method: int, prepared: bool, upper: Fraction
) -> str:
    """Reads on from the header, and says how the upper end was proved."""
    bounds = None
    if method == CELLS:
        bounds = skim_cell_tree(file)
    elif method == GRAPH and not prepared and is_piecewise_linear(problem.layers):
        bounds = replay_graph_tree(problem, file)
    if bounds is not None:
        file.require_end()
        require(upper == max(bounds), "the upper end is not the largest bound of a leaf")
    return f"{len(bounds)} leaves" if bounds and method == GRAPH else prove_anew(problem, upper)
