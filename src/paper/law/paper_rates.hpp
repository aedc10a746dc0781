#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "paper/law/good_events.hpp"

namespace kinkbound::law {

/// The paper's expressions for an error of `mse` < variance. Those in kinks need `kinks`, and those
/// for any activation need `units`.
std::vector<PaperRate> paper_rates(const ScalarLaw& law, double mse,
                                   std::optional<std::int64_t> kinks,
                                   std::optional<std::int64_t> units);

}  // namespace kinkbound::law
