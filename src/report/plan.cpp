#include "report/plan.hpp"

#include <fmt/core.h>

#include "report/floor.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace kinkbound::report {

std::string plan_text(const PlanOptions& options, const PlanResult& result) {
  std::string wanted =
      fmt::format("L <= {}, with {}", options.lipschitz, options.activation.name());
  if (options.positions > 1) {
    wanted += fmt::format(" at {} positions", options.positions);
  }
  std::string text = law_setting_lines(options.setting) + labelled_line("Wanted", wanted) + '\n';
  if (result.any_function) {
    return text + labelled_line("Width", "none: no function at all has this constant and error") +
           any_function_lines(*result.any_function, options.setting);
  }
  if (!result.width) {
    return text + labelled_line("Width", floor_summary(result.at_width));
  }
  const auto floor_line = [](const char* label, std::int64_t width, const FloorResult& floor) {
    return labelled_line(label, fmt::format("at width {}, {}{}", width, floor_summary(floor),
                                            floor.proof ? ", by test " + floor.proof->test : ""));
  };
  text +=
      labelled_line("Width", fmt::format("at least {}: necessary, not sufficient", *result.width));
  if (!result.narrower) {
    return text + floor_line("Floor", *result.width, result.at_width);
  }
  return text + labelled_line("Holds", chance_text(options.setting)) +
         floor_line("Floor", *result.width - 1, *result.narrower) +
         floor_line("", *result.width, result.at_width);
}

std::string plan_json(const PlanOptions& options, const PlanResult& result) {
  Json fields = Json::object();
  if (result.width) {
    fields["least_width"] = *result.width;
    fields["at_width"] = floor_fields(result.at_width);
  } else if (result.any_function) {
    fields["any_function"] = *result.any_function;
  } else {
    fields["failed_hypothesis"] = floor_fields(result.at_width)["failed_hypothesis"];
  }
  if (result.narrower) {
    fields["narrower"] = floor_fields(*result.narrower);
  }
  fields["lipschitz"] = options.lipschitz;
  fields["setting"] = law_setting_fields(options.setting);
  fields["activation"] = options.activation.name();
  fields["positions"] = options.positions;
  return json_text(fields);
}

}  // namespace kinkbound::report
