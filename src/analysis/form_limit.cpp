#include "analysis/form_limit.hpp"

#include <algorithm>

#include "analysis/audit/hypotheses.hpp"
#include "paper/fit/bend.hpp"
#include "paper/fit/targets.hpp"
#include "paper/law/unit_floor.hpp"
#include "proof/rows/places.hpp"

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

std::optional<double> form_limit(const Dataset& data, const FitOptions& options,
                                 const FitResult& result) {
  using namespace auditing;
  const std::optional<double> distance = proof::distance_from_sphere(data.inputs);
  if (!distance || result.network.outputs() != 1 || !fitting::has_one_kink(options.activation)) {
    return std::nullopt;
  }
  const Matrix targets = fitting::targets_of(data, options.task).values;
  const auto holds = [](const Hypothesis& found) {
    return found.state != Hypothesis::State::violated;
  };
  if (!taken_for_coins(targets, {}) || !holds(check_inputs(data.inputs).hypothesis) ||
      !holds(check_independence(data.inputs)) ||
      !holds(check_noise(data.inputs, true, targets, {}))) {
    return std::nullopt;
  }
  LawSetting setting;
  setting.samples = data.size();
  setting.dim = data.inputs.cols();
  setting.mse = result.mse;
  return form_limit(setting, options.width, options.penalty, *distance);
}

}  // namespace kinkbound
