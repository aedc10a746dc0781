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
  if (!result.width) {
    return text + labelled_line("Width", floor_summary(result.at_width));
  }
  const auto floor_line = [](const char* label, std::int64_t width, const FloorResult& floor) {
    return labelled_line(label, fmt::format("at width {}, {}", width, floor_summary(floor)));
  };
  text +=
      labelled_line("Width", fmt::format("at least {}: necessary, not sufficient", *result.width));
  if (!result.narrower) {
    return text + floor_line("Floor", *result.width, result.at_width);
  }
  return text +
         labelled_line("Holds", fmt::format("with probability at least 1 - {} over the data",
                                            options.setting.delta)) +
         floor_line("Floor", *result.width - 1, *result.narrower) +
         floor_line("", *result.width, result.at_width);
}

std::string plan_json(const PlanOptions& options, const PlanResult& result) {
  Json fields = Json::object();
  if (result.width) {
    fields["least_width"] = *result.width;
    fields["at_width"] = floor_fields(result.at_width);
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
