#pragma once

#include "paper/fit/form_limit.hpp"

namespace kinkbound {

/// At the error reached and the default delta, if `data` pass for fair signs on the sphere and the
/// activation has one kink.
std::optional<double> form_limit(const Dataset& data, const FitOptions& options,
                                 const FitResult& result);

}  // namespace kinkbound
