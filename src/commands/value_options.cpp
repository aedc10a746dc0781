#include "commands/value_options.hpp"

#include <filesystem>

#include "base/printable.hpp"
#include "base/require.hpp"
#include "commands/list_options.hpp"
#include "commands/question_options.hpp"

namespace kinkbound::commands {

OptionGroup chosen_output_options() {
  return {"Which outputs",
          {{"output", "K", "Only output K, by name or from 0 (default: each one)"},
           {"margin", "I,J", "Only output I minus output J"}}};
}

NoisyStates noisy_states_from(const Call& call, std::string_view name, std::string_view norm_option,
                              GraphModel& model) {
  const auto given = call.objects.datasets.find(name);
  Dataset table =
      given != call.objects.datasets.end() ? given->second : io::read_points(call[name]);
  const Index width = model.graph.inputs();
  pick_named_inputs(table, model);
  require(
      table.inputs.cols() == width, "{}: each row has {} values, but the network has {} inputs{}",
      printable(call[name]), table.inputs.cols(), width,
      table.inputs.cols() > width ? ": leave out the other columns, or give `input_names`" : "");
  name_after_data(call, table, model);
  model.assumptions.insert(model.assumptions.end(), table.assumptions.begin(),
                           table.assumptions.end());
  require(call.has("noise"), "`noise` is missing: say how far each input may move");
  return {std::move(table.inputs), repeated_list_from(call, "noise", inputs_of(model)),
          call.has(norm_option) ? norm_from(call, norm_option) : Norm::linf};
}

std::optional<Limits> within_from(const Call& call) {
  if (!call.has("within")) {
    return std::nullopt;
  }
  const std::vector<double> ends = call.numbers("within");
  require(ends.size() == 2 && ends[0] <= ends[1], "`within` needs two values, the lower first");
  return Limits{ends[0], ends[1]};
}

std::optional<report::Gate> gate_of(std::optional<Limits> within, std::optional<Verdict> verdict) {
  return within && verdict ? std::optional(report::Gate{*within, *verdict}) : std::nullopt;
}

std::optional<report::Gate> gate_of(std::optional<double> at_most, std::optional<Verdict> verdict) {
  return at_most && verdict ? std::optional(report::Gate::at_most(*at_most, *verdict))
                            : std::nullopt;
}

RowSharing::RowSharing(const Call& call)
    : is_worker_(call.flag("as_worker")), seconds_(call.number("worker_seconds").value_or(0)) {
  const auto next = [&] {
    return call.objects.contents.find(repeated_name("FINDINGS", findings_.size()));
  };
  for (auto found = next(); found != call.objects.contents.end(); found = next()) {
    findings_.push_back(found->second);
  }
}

std::string page_title(std::string_view start, const std::string& file) {
  return fmt::format("{} {}", start, std::filesystem::path(file).filename().string());
}

}  // namespace kinkbound::commands
