"""Holds kinkbound's claims about seeded, hostile networks against an oracle that shares no code
with it. Run it with `./dev stress`.

Generators: dense_networks, image_networks, general_networks, copies, questions, building
The oracle: rationals, activations, couplings, network, polytopes, cells, steepest, extremes,
    witnesses
Checks: check_bracket, check_gains, check_radii, check_norms, check_values
Forgeries: certificate, mutations, false_leaves, false_values
The runner: case, families, runner, __main__
"""

import os

# NumPy reads these when it is imported. The matrices here are too small for its threads to help.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
