#include "analysis/form_limit.hpp"

#include "analysis/audit/hypotheses.hpp"
#include "paper/fit/bend.hpp"
#include "paper/fit/targets.hpp"
#include "proof/rows/places.hpp"

namespace kinkbound {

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
