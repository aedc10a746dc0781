// The options that say which Lipschitz constant is meant.
#pragma once

#include "commands/command.hpp"

namespace kinkbound::commands {

OptionGroup domain_options();
/// Whether any of them is given.
bool has_domain(const Call& call);
/// One domain, or the boxes of a union.
std::vector<Domain> domains_from(const Call& call, const GraphModel& model);
/// These two refuse a union. The second is for a command that reads no model.
Domain domain_from(const Call& call, const GraphModel& model);
Domain domain_from(const Call& call, const Dataset& data);

Norm norm_from(const Call& call, std::string_view option = "norm");

inline constexpr Option kInputScaleOption{
    "input_scale", "LIST",
    "Measure each input in multiples of its scale: one number for\nall, one for each, or a file"};
inline constexpr Option kOutputScaleOption{"output_scale", "LIST", "The same for the outputs"};

OptionGroup question_options();
/// Scales, a second norm, and a choice of inputs.
OptionGroup measure_options();
/// Reads both groups, and leaves the domain at all of R^d.
Question question_from(const Call& call, const GraphModel& model);
/// A classifier's margin may be meant before its sigmoid or softmax or after it, until `head` says
/// which.
std::optional<Guess> margin_guess(const Question& question, const Head& head);

}  // namespace kinkbound::commands
