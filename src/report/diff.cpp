#include "report/diff.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "report/bounds.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace kinkbound::report {
namespace {

const char* diff_verdict_name(DiffVerdict verdict) {
  if (verdict == DiffVerdict::undecided) {
    return "undecided";
  }
  return verdict == DiffVerdict::equal ? "equal" : "different";
}

/// The name in JSON, and the remark in text.
std::pair<const char*, const char*> diff_ending(Status status) {
  switch (status) {
    case Status::closed:
      return {"closed", ""};
    case Status::time_limit:
      return {"time_limit", ", stopped at the time limit"};
    case Status::interrupted:
      return {"interrupted", ", interrupted"};
    default:
      return {"stalled", ", no longer narrowing"};
  }
}

std::string diff_bounds_lines(std::string_view title, char symbol, const DiffBounds& bounds) {
  if (std::isinf(bounds.upper)) {
    return fmt::format("{}\n  {} <= {}     proved; an upper bound overflows float64\n", title,
                       decimal_down(bounds.lower), symbol);
  }
  std::string interval = interval_text(bounds.lower, bounds.upper);
  std::ranges::replace(interval, 'L', symbol);
  return fmt::format("{}\n  {}     proved, {}{}\n", title, interval,
                     gap_text(bounds.lower, bounds.upper), diff_ending(bounds.status).second);
}

std::string leading_entries(const Vector& vector, const std::vector<std::string>& names) {
  constexpr Index kShown = 6;
  std::string text;
  for (Index k = 0; k < std::min(kShown, vector.size()); ++k) {
    text += fmt::format("{}{}{:.6g}", k > 0 ? ", " : "",
                        std::ssize(names) == vector.size() ? names[k] + " = " : "", vector[k]);
  }
  return vector.size() > kShown ? fmt::format("{}, ... ({} in all)", text, vector.size()) : text;
}

std::string diff_point_lines(const DiffResult& result, const GraphModel& model) {
  if (result.point) {
    return labelled_line("At x", leading_entries(result.point->x, model.input_names)) +
           labelled_line("A(x)", leading_entries(result.point->first, model.output_names)) +
           labelled_line("B(x)", leading_entries(result.point->second, model.output_names)) +
           labelled_line("A - B", leading_entries(result.point->difference, model.output_names));
  }
  if (result.verdict == DiffVerdict::different) {
    return labelled_line("Point", "none found in float64, but the exact forms differ");
  }
  return labelled_line("Reason", "smooth units do not cancel, yet no point found tells A from B");
}

std::string proof_text(const GraphModel& first, const GraphModel& second) {
  std::vector<Guess> guesses = first.guesses;
  for (const Guess& guess : second.guesses) {
    if (std::ranges::count(guesses, guess.subject, &Guess::subject) == 0) {
      guesses.push_back(guess);
    }
  }
  const bool dropped = (!first.head.steps.empty() && !first.head.kept) ||
                       (!second.head.steps.empty() && !second.head.kept);
  return fmt::format(", proved{}{}", dropped ? " before the heads" : "",
                     printable(guesses_text(guesses)));
}

Json diff_bounds_json(const DiffBounds& bounds) {
  Json fields = {{"status", diff_ending(bounds.status).first}, {"lower", bounds.lower}};
  if (std::isfinite(bounds.upper)) {
    fields["upper"] = bounds.upper;
  }
  return fields;
}

Json diff_point_json(const DiffPoint& point) {
  Json fields = {{"x", vector_json(point.x)}};
  const auto add_if_finite = [&](const char* name, const Vector& outputs) {
    if (outputs.allFinite()) {
      fields[name] = vector_json(outputs);
    }
  };
  add_if_finite("first", point.first);
  add_if_finite("second", point.second);
  add_if_finite("difference", point.difference);
  return fields;
}

}  // namespace

std::string diff_text(const ComparedModel& first, const ComparedModel& second,
                      const DiffOptions& options, const DiffResult& result) {
  std::string text = "A  " + headline(first.file, first.model) + assumption_lines(first.model) +
                     "B  " + headline(second.file, second.model) + assumption_lines(second.model);
  const DiffVerdict verdict = result.verdict;
  text +=
      fmt::format("\nVerdict: {} ({}){}, {:.2f} s\n", diff_verdict_name(verdict),
                  question_text(options.question, first.model),
                  verdict == DiffVerdict::undecided ? "" : proof_text(first.model, second.model),
                  result.seconds);
  if (result.verdict == DiffVerdict::equal) {
    return text;
  }
  if (result.largest) {
    text += diff_bounds_lines("Largest difference", 'D', *result.largest);
  }
  text += diff_bounds_lines("Lipschitz constant of A - B", 'L', result.lipschitz);
  return text + diff_point_lines(result, first.model);
}

std::string diff_json(const ComparedModel& first, const ComparedModel& second,
                      const DiffOptions& options, const DiffResult& result) {
  Json fields = {{"verdict", diff_verdict_name(result.verdict)}};
  if (result.largest) {
    fields["largest"] = diff_bounds_json(*result.largest);
  }
  fields["lipschitz"] = diff_bounds_json(result.lipschitz);
  if (result.point) {
    fields["point"] = diff_point_json(*result.point);
  }
  fields["first"] = model_fields(first.file, first.model);
  fields["second"] = model_fields(second.file, second.model);
  Question question = options.question;
  question.domain = question.domain.in_dimension(first.model.graph.inputs());
  fields.update(question_fields(question));
  fields["seconds"] = result.seconds;
  return json_text(fields);
}

}  // namespace kinkbound::report
