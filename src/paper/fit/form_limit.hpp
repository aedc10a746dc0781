// Test U as a limit of the form that `fit` trains. It bounds that form's scale from below: neither
// a network's constant nor what `certify` can prove. docs/reference/fit.md says more.
#pragma once

#include <optional>

#include "kinkbound/fit.hpp"
#include "kinkbound/floor.hpp"

namespace kinkbound {

/// With probability 1 - delta, every network of this form and width that fits to `setting.mse` has
/// at least this scale, on rows within `distance` of the sphere. None where nothing is ruled out.
std::optional<double> form_limit(const LawSetting& setting, Index width, Penalty penalty,
                                 double distance);

}  // namespace kinkbound
