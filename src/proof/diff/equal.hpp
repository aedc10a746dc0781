// Decides equality in rationals, from the canonical form of the difference: no kink may be left in
// the domain, and the affine rest must be 0.
#pragma once

#include "kinkbound/diff.hpp"
#include "model/ridge/kink_form.hpp"

namespace kinkbound::proof {

/// Whether the chosen outputs of a network with no skip term or output bias are 0 on the domain,
/// exactly. Undecided if smooth units are left that do not cancel.
DiffVerdict decide_zero(const Network& network, const Question& checked, const KinkForm& form);

}  // namespace kinkbound::proof
