#include "report/certify.hpp"

#include <fmt/core.h>

#include <cmath>
#include <stdexcept>

#include "io/head.hpp"
#include "report/bounds.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace kinkbound::report {
namespace {

struct StatusWords {
  const char* name;
  /// Why the gap is still open. Empty if the search did all that was asked.
  std::string_view reason;
};

StatusWords status_words(Status status) {
  switch (status) {
    case Status::closed:
      return {"closed", ""};
    case Status::decided:
      return {"decided", ""};
    case Status::quick:
      return {"quick", "before branching: leave out --quick to narrow the bracket"};
    case Status::time_limit:
      return {"time_limit", "at the time limit: raise --time-limit to narrow the bracket"};
    case Status::memory_limit:
      return {"memory_limit", "at the memory limit: raise --memory-limit to narrow the bracket"};
    case Status::stalled:
      return {"stalled", "with no split left that could narrow the bracket"};
    case Status::interrupted:
      return {"interrupted", "by an interrupt: the bracket is still valid"};
  }
  throw std::logic_error("unknown status");
}

const char* verdict_name(Verdict verdict) {
  if (verdict == Verdict::undecided) {
    return "undecided";
  }
  return verdict == Verdict::proved ? "proved" : "refuted";
}

std::string bracket_lines(const Question& question, Index inputs, const Bracket& bracket,
                          std::string_view remark, std::optional<double> limit = {}) {
  return fmt::format("\nLipschitz constant ({})\n  {}     proved, {}, {}\n",
                     question_text(question, inputs),
                     interval_text(bracket.lower(), bracket.upper(), limit),
                     gap_text(bracket.lower(), bracket.upper()), remark);
}

std::string claim_line(const GraphModel& model, double limit, const Bracket& bracket,
                       Verdict verdict) {
  std::string text = fmt::format("L <= {} is {}", limit, verdict_name(verdict));
  if (const Verdict before = at_most_verdict(bracket, limit); before != verdict) {
    text += fmt::format(
        ": it is {} before the final {}, but not shown to be so after it; choose with --head keep "
        "or --head drop",
        verdict_name(before), head_name(model.head));
  } else if (verdict != Verdict::undecided) {
    if (!model.head.steps.empty() && !model.head.kept) {
      text += " before the final " + head_name(model.head);
      const bool after_too =
          !model.head.chosen && io::head_activations(model.head).size() == model.head.steps.size();
      text += after_too ? " and after it" : "";
    }
    text += guesses_text(model.guesses);
  }
  return labelled_line("Claim", text);
}

std::string effort_text(const CertifyResult& result) {
  const std::string seconds =
      fmt::format("{:.{}f} s", result.seconds, result.seconds < 0.01 ? 3 : 2);
  return result.nodes > 1 ? fmt::format("{} nodes, {}", result.nodes, seconds) : seconds;
}

std::string kinks_text(Index kinks, const Network& network) {
  const auto one_kink = [](const Activation& unit) { return unit.breakpoints().size() == 1; };
  const bool comparable =
      std::all_of(network.activations.begin(), network.activations.end(), one_kink);
  return fmt::format("{} {} {} unit{}", kinks, comparable ? "of" : "from", network.width(),
                     network.width() == 1 ? "" : "s");
}

Json bracket_fields(std::string_view file, const GraphModel& model, Question question,
                    const Bracket& bracket) {
  Json fields = {{"lower", bracket.lower()}, {"upper", bracket.upper()}};
  if (const std::optional<double> gap = relative_gap(bracket.lower(), bracket.upper())) {
    fields["gap"] = *gap;
  }
  fields.update(model_fields(file, model));
  question.domain = question.domain.in_dimension(model.graph.inputs());
  fields.update(question_fields(question));
  fields["witness"] = {{"x", vector_json(bracket.witness().x)},
                       {"y", vector_json(bracket.witness().y)}};
  return fields;
}

}  // namespace

std::string certify_text(std::string_view file, const GraphModel& model,
                         const CertifyOptions& options, const CertifyResult& result,
                         std::optional<Verdict> verdict) {
  const Network* network = model.graph.two_layer();
  std::string text = headline(file, model);
  text += bracket_lines(options.question, model.graph.inputs(), result.bracket, effort_text(result),
                        options.at_most);
  if (std::isfinite(result.norm_product)) {
    text += fmt::format("  product of layer norms: {:.4g} (estimate)\n", result.norm_product);
  }
  if (options.at_most) {
    text += claim_line(model, *options.at_most, result.bracket,
                       verdict ? *verdict : model_verdict(model, options, result));
  }
  if (const std::string_view reason = status_words(result.status).reason; !reason.empty()) {
    text += labelled_line("Stopped", reason);
  }
  if (result.kinks && network != nullptr) {
    text += labelled_line("Kinks", kinks_text(*result.kinks, *network));
  }
  return text + assumption_lines(model);
}

Json certify_fields(std::string_view file, const GraphModel& model, const CertifyOptions& options,
                    const CertifyResult& result, std::optional<Verdict> verdict) {
  Json fields = {{"status", status_words(result.status).name}};
  fields.update(bracket_fields(file, model, options.question, result.bracket));
  if (result.kinks) {
    fields["network"]["kinks"] = *result.kinks;
  }
  if (options.at_most) {
    const Verdict whole = verdict ? *verdict : model_verdict(model, options, result);
    fields["at_most"] = {{"limit", *options.at_most}, {"verdict", verdict_name(whole)}};
    if (const Verdict before = at_most_verdict(result.bracket, *options.at_most); before != whole) {
      fields["at_most"]["before_head"] = verdict_name(before);
    }
  }
  if (std::isfinite(result.norm_product)) {
    fields["norm_product"] = result.norm_product;
  }
  fields["nodes"] = result.nodes;
  fields["seconds"] = result.seconds;
  return fields;
}

std::string certify_json(std::string_view file, const GraphModel& model,
                         const CertifyOptions& options, const CertifyResult& result,
                         std::optional<Verdict> verdict) {
  return json_text(certify_fields(file, model, options, result, verdict));
}

std::string verify_text(std::string_view file, const GraphModel& model,
                        const VerifyResult& result) {
  return headline(file, model) +
         bracket_lines(result.question, model.graph.inputs(), result.bracket,
                       "certificate accepted") +
         assumption_lines(model);
}

std::string verify_json(std::string_view file, const GraphModel& model,
                        const VerifyResult& result) {
  Json fields = {{"status", "accepted"}};
  fields.update(bracket_fields(file, model, result.question, result.bracket));
  return json_text(fields);
}

std::string rejection_json(std::string_view file, const GraphModel& model,
                           std::string_view reason) {
  Json fields = {{"status", "rejected"}, {"reason", reason}};
  fields.update(model_fields(file, model));
  return json_text(fields);
}

}  // namespace kinkbound::report
