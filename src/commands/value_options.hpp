// What the commands about values share.
#pragma once

#include "commands/command.hpp"
#include "kinkbound/values.hpp"
#include "report/gate.hpp"

namespace kinkbound::commands {

inline constexpr Option kNoiseOption{
    "noise", "LIST",
    "How far each input may move: one number for all, one for each, or a\nfile. 0 fixes an input"};
inline constexpr Option kHtmlOption{"html", "FILE", "Also save the report as a page with plots"};
/// `output` and `margin`.
OptionGroup chosen_output_options();

/// Reads the table under `name`, and `noise`. The table's columns may give the model its names.
NoisyStates noisy_states_from(const Call& call, std::string_view name, std::string_view norm_option,
                              GraphModel& model);

std::optional<Limits> within_from(const Call& call);

/// None unless both are there.
std::optional<report::Gate> gate_of(std::optional<Limits> within, std::optional<Verdict> verdict);
std::optional<report::Gate> gate_of(std::optional<double> at_most, std::optional<Verdict> verdict);

/// Python can share a table's rows among processes. A worker searches some rows, and answers with
/// bytes in place of a certificate. The caller's own command then gets all the rows and all those
/// bytes.
class RowSharing {
 public:
  explicit RowSharing(const Call& call);

  [[nodiscard]] bool is_worker() const { return is_worker_; }
  /// In the order of the rows. Empty unless workers have run.
  [[nodiscard]] const std::vector<std::string>& findings() const { return findings_; }
  /// What the workers took.
  [[nodiscard]] double seconds() const { return seconds_; }

 private:
  bool is_worker_;
  std::vector<std::string> findings_;
  double seconds_;
};

/// "Range of model.onnx".
std::string page_title(std::string_view start, const std::string& file);

/// Reads the options that all these searches have.
template <typename Options>
void read_search_options(const Call& call, bool certificate, Options& options) {
  options.gap = call.number("gap").value_or(options.gap);
  options.time_limit = call.number("time_limit").value_or(options.time_limit);
  options.certificate = certificate;
  options.seed = call.integer("seed").value_or(0);
  options.run = call.run_control();
}

}  // namespace kinkbound::commands
