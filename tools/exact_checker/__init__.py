"""The parts of tools/second_checker.py, which share no code with kinkbound.

Every finite number is a Fraction: the only floats are the infinite ends of ranges. Where a number
is shortened, that is for speed, and in the safe direction.

What a file says: reader, chain, activations, problem, lines
Replaying a graph's tree, as docs/reference/certificate-graphs.md states it: tree, regions, ranges,
    claims
Proving a stated bound anew, with no help from the tree: brackets, values, pieces, enclosures
Tools: arithmetic, rejection
"""
