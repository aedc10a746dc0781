#include "paper/fit/form_limit.hpp"

#include <algorithm>

#include "paper/law/unit_floor.hpp"

namespace kinkbound {

std::optional<double> form_limit(const LawSetting& setting, Index width, Penalty penalty,
                                 double distance) {
  const law::ScalarLaw data{.n = static_cast<double>(setting.samples),
                            .d = static_cast<double>(setting.dim),
                            .inputs = setting.inputs,
                            .noise = setting.noise,
                            .delta = setting.delta};
  // The units' weights add up to at most s |U| |W|_F, and the path norm is that sum itself.
  const Index rank = penalty == Penalty::certified ? std::min<Index>(width + 1, setting.dim) : 1;
  const double limit = law::unit_floor(data, static_cast<double>(rank), setting.mse, distance);
  return limit > 0 ? std::optional(limit) : std::nullopt;
}

}  // namespace kinkbound
