"""Which networks there are, how often each is drawn, and what is checked on it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from . import dense_networks, general_networks, image_networks
from .building import Specimen
from .case import Case, Dice
from .check_bracket import check_bracket
from .check_gains import check_gains
from .check_norms import check_norms
from .check_radii import check_radii

Check = Callable[[Case, Specimen], None]
ALL_CHECKS: Sequence[Check] = [*[check_bracket] * 4, check_gains, check_radii]


class Family(NamedTuple):
    share: float
    generate: Callable[[Dice], Specimen]
    checks: Sequence[Check] = ALL_CHECKS


FAMILIES = {
    "chain": Family(22, dense_networks.kinked_chain),
    "smooth": Family(14, dense_networks.smooth_chain),
    "branches": Family(18, dense_networks.branches),
    "maxima": Family(12, dense_networks.branches_with_maxima),
    "needle": Family(8, dense_networks.needle),
    "rescaled": Family(12, dense_networks.rescaled_chain),
    "overflow": Family(4, dense_networks.overflowing_chain),
    "stable": Family(0.7, dense_networks.mostly_stable_chain, [check_bracket]),
    "general": Family(18, general_networks.general_chain),
    "image": Family(7, image_networks.small_image),
    "wide": Family(0.3, image_networks.wide_image, [check_bracket]),
    "norms": Family(3, image_networks.one_convolution, [check_norms]),
}


def check_one(case: Case) -> None:
    shares = np.array([family.share for family in FAMILIES.values()])
    drawn = str(case.dice.choice(list(FAMILIES), p=shares / shares.sum()))
    name = case.settings.family or drawn
    check = case.dice.pick(FAMILIES[name].checks)
    specimen = FAMILIES[name].generate(case.dice)
    case.tell(f"{name}: {specimen.network}")
    check(case, specimen)
