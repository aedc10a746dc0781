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
from .check_values import check_diff, check_range, check_sensitivity

Check = Callable[[Case, Specimen], None]
VALUE_CHECKS: Sequence[Check] = [check_range, check_sensitivity, check_diff]
ALL_CHECKS: Sequence[Check] = [*[check_bracket] * 4, check_gains, check_radii, *VALUE_CHECKS]

CHECKS = {check.__name__.removeprefix("check_"): check for check in ALL_CHECKS}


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
    "broad": Family(1.5, dense_networks.broad_chain, [check_gains]),
    "general": Family(18, general_networks.general_chain),
    "curved": Family(4, general_networks.curved_chain),
    "image": Family(7, image_networks.small_image),
    "wide": Family(0.5, image_networks.wide_image, [check_bracket]),
    "norms": Family(3, image_networks.one_convolution, [check_norms]),
}


def check_one(case: Case) -> None:
    only = CHECKS.get(case.settings.check or "")
    shares = np.array([each.share * (only in (None, *each.checks)) for each in FAMILIES.values()])
    drawn = str(case.dice.choice(list(FAMILIES), p=shares / shares.sum()))
    name = case.settings.family or drawn
    check = only or case.dice.pick(FAMILIES[name].checks)
    specimen = FAMILIES[name].generate(case.dice)
    case.tell(f"{name}: {specimen.network}")
    check(case, specimen)
