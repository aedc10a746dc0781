#include <algorithm>

#include "base/require.hpp"
#include "kinkbound/floor.hpp"
#include "paper/law/floor_request.hpp"
#include "paper/law/scalar_search.hpp"

namespace kinkbound {

PlanResult plan(const PlanOptions& options) {
  const double wanted = options.lipschitz;
  const law::FloorRange everything;
  require(everything.least <= wanted && wanted <= everything.most,
          "the wanted constant is {}, but must be from 1e-6 to 1e12", wanted);
  const std::int64_t per_unit = law::kinks_per_unit(options.activation);
  require(per_unit > 0 || !options.activation.is_piecewise_linear(),
          "the activation is affine, so width changes nothing: ask for the floor at 0 kinks");
  const auto sized = [&](std::int64_t width) {
    FloorOptions request;
    request.setting = options.setting;
    request.width = width;
    request.activation = options.activation;
    request.positions = options.positions;
    return request;
  };
  const auto allows = [&](const FloorResult& result) {
    return result.fit_possible && result.floor.value_or(0) < wanted;
  };
  const auto at_wanted = [&](std::int64_t width) {
    return law::floor_within(sized(width), {wanted, wanted});
  };
  const auto allowed = [&](std::int64_t width) { return allows(at_wanted(width)); };

  PlanResult result;
  const bool affine_allowed = allowed(0);  // this also checks the request
  if (const auto floor = law::any_function_floor(options.setting); floor >= wanted) {
    result.any_function = floor;
    return result;
  }
  if (affine_allowed) {
    result.at_width = law_floor(sized(0));
    if (!result.at_width.failed_hypothesis) {
      result.width = 0;
    }
    return result;
  }
  const std::int64_t widest =
      law::kLargestCount / options.positions / std::max<std::int64_t>(per_unit, 1);
  std::int64_t narrow = 0;
  std::int64_t wide = 1;
  while (!allowed(wide)) {
    require(wide < widest,
            "the law rules out a constant of {} at every size up to the limit of 1e12 kinks: ask "
            "for a larger constant or error",
            wanted);
    narrow = wide;
    wide = std::min(2 * wide, widest);
  }
  const std::int64_t width = law::first_true_count(allowed, narrow, wide);
  result.width = width;
  result.at_width = law_floor(sized(width));
  const FloorResult narrower = law_floor(sized(width - 1));
  // Bisection can stop a hair short of a constant that is itself ruled out.
  result.narrower = allows(narrower) ? at_wanted(width - 1) : narrower;
  return result;
}

}  // namespace kinkbound
