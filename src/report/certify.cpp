#include "report/certify.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <stdexcept>

#include "analysis/verdicts.hpp"
#include "kinkbound/gate.hpp"
#include "lower/head.hpp"
#include "model/question.hpp"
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
      return {"quick", "before branching: leave out `quick` to narrow the bracket"};
    case Status::time_limit:
      return {"time_limit", "at the time limit: raise `time_limit` to narrow the bracket"};
    case Status::memory_limit:
      return {"memory_limit", "at the memory limit: raise `memory_limit` to narrow the bracket"};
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

constexpr size_t kMostBoxesShown = 20;

const char* method_name(BoundMethod method) {
  constexpr std::array kNames{"two_layer", "ellipsoids", "layer_norms", "cells"};
  return kNames.at(static_cast<size_t>(method));
}

const char* method_text(BoundMethod method) {
  if (method == BoundMethod::cells) {
    return "the full relaxation, on cells that are cut along the kinks";
  }
  return method == BoundMethod::ellipsoids
             ? "the full relaxation, an ellipsoid through each layer"
             : "the layers' norms, as the full relaxation would cost too much";
}

/// The largest of the parts' constants.
struct LargestPart {
  explicit LargestPart(const Brackets& brackets)
      : steepest(*std::ranges::max_element(
            brackets.parts, {}, [](const VerifyResult& part) { return part.bracket.lower(); })),
        highest(*std::ranges::max_element(
            brackets.parts, {}, [](const VerifyResult& part) { return part.bracket.upper(); })),
        lower(steepest.bracket.lower()),
        upper(highest.bracket.upper()) {}

  const VerifyResult& steepest;
  const VerifyResult& highest;
  double lower;
  double upper;
};

bool is_randomised(const Brackets& brackets) {
  return std::ranges::any_of(brackets.parts,
                             [](const VerifyResult& part) { return part.bracket.randomised(); });
}

std::string chance_line(const Brackets& brackets) {
  return is_randomised(brackets)
             ? labelled_line("Proof", "randomised: a false bound passes with a chance under 2^-64")
             : "";
}

/// The searches' totals, with the status of the first that stopped early.
CertifyResult joint_search(const Brackets& brackets) {
  CertifyResult joint = brackets.searches[0];
  for (const CertifyResult& search : std::span(brackets.searches).subspan(1)) {
    if (status_words(joint.status).reason.empty() || search.status == Status::interrupted) {
      joint.status = search.status;
    }
    joint.kinks.reset();
    if (search.bracket.upper() > joint.bracket.upper()) {
      joint.bracket = search.bracket;
      joint.upper_end_stopped = search.upper_end_stopped;
      joint.cause = search.cause;
    }
    joint.nodes += search.nodes;
    joint.seconds += search.seconds;
    joint.method = std::max(joint.method, search.method);
  }
  if (brackets.claim && joint.status != Status::interrupted &&
      brackets.claim->verdict != Verdict::undecided) {
    joint.status = Status::decided;
  }
  return joint;
}

Question written_out(const Graph& graph, const Question& question) {
  return checked_question(graph.inputs(), graph.outputs(), question);
}

std::string bracket_lines(const GraphModel& model, const Brackets& brackets,
                          std::string_view remark) {
  const Graph& graph = model.graph;
  const LargestPart largest(brackets);
  const Question question = written_out(graph, brackets.parts[0].question);
  const size_t count = brackets.parts.size();
  const std::optional<double> limit =
      brackets.claim ? std::optional(brackets.claim->limit) : std::nullopt;
  std::string text = fmt::format(
      "\nLipschitz constant ({})\n  {}     proved, {}, {}\n",
      count == 1 ? question_text(question, model)
                 : fmt::format("{}, the largest on any one of {} boxes{}",
                               measure_text(question, model), count, scales_text(question)),
      interval_text(largest.lower, largest.upper, limit), gap_text(largest.lower, largest.upper),
      remark);
  for (size_t k = 0; count > 1 && k < std::min(count, kMostBoxesShown); ++k) {
    const auto& [asked, bracket] = brackets.parts[k];
    text += fmt::format("    {}  on {}\n", interval_text(bracket.lower(), bracket.upper(), limit),
                        asked.domain.describe(graph.inputs()));
  }
  if (count > kMostBoxesShown) {
    text += fmt::format("    and {} more, which the JSON lists\n", count - kMostBoxesShown);
  }
  return text;
}

std::string claim_line(const GraphModel& model, const Brackets::Claim& claim) {
  std::string text = fmt::format("L <= {} is {}", claim.limit, verdict_name(claim.verdict));
  if (std::ranges::any_of(model.guesses, io::is_open)) {
    text += ": the options do not state the reading that the certificate is about";
  } else if (claim.verdict != Verdict::undecided) {
    if (!model.head.steps.empty() && !model.head.kept) {
      text += " before the final " + io::head_name(model.head);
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

/// For a search that more time would not help.
std::string advice_lines(const GraphModel& model, const Brackets& brackets) {
  const Question& question = brackets.parts[0].question;
  std::vector<std::string> advice{question.domain.kind() == Domain::Kind::all
                                      ? "a `domain` of the inputs that really occur"
                                      : "a smaller `domain`, in which fewer units can switch"};
  if (model.graph.outputs() > 1 && !question.output && !question.margin) {
    advice.emplace_back("one `output` or `margin`, if that is all you need");
  }
  if (model.graph.depth() > 1 && !brackets.layers && brackets.parts.size() == 1) {
    advice.emplace_back("`by_layer`, to see where the gap opens");
  }
  return labelled_line("Stopped",
                       "at the time limit, but more time would hardly lower the upper end") +
         sentence_lines("Try", advice);
}

std::string layer_lines(const GraphModel& model, const Brackets& brackets) {
  constexpr std::string_view kLine = "  {:<6} {:>8} {:>11} {:>11} {:>14} {:>9}";
  if (!brackets.layers) {
    return "";
  }
  std::string text = "\nThe network up to each layer\n";
  text +=
      std::apply([&](auto... headings) { return fmt::format(kLine, headings...); }, kLayerHeadings);
  const auto named = [](const LayerBracket& layer) { return !layer.name.empty(); };
  text += std::ranges::any_of(*brackets.layers, named) ? "   Name" : "";
  for (const auto& [layer, label, lower, upper, ratio, growth] : layer_rows(model, brackets)) {
    text += "\n" + fmt::format(kLine, label, layer.width, lower, upper, ratio, growth);
    text += layer.name.empty() ? "" : "   " + printable(layer.name);
  }
  return text + "\n";
}

Json ends_fields(double lower, double upper) {
  Json fields = {{"lower", lower}, {"upper", upper}};
  if (const std::optional<double> gap = relative_gap(lower, upper)) {
    fields["gap"] = *gap;
  }
  return fields;
}

Json witness_json(const Bracket& bracket) {
  return {{"x", vector_json(bracket.witness().x)}, {"y", vector_json(bracket.witness().y)}};
}

Json union_json(const Graph& graph, const Brackets& brackets) {
  Json parts = Json::array();
  for (const auto& [question, bracket] : brackets.parts) {
    Json part = ends_fields(bracket.lower(), bracket.upper());
    if (!brackets.searches.empty()) {
      part["status"] = status_name(brackets.searches[parts.size()].status);
    }
    part["domain"] = question_fields(written_out(graph, question))["domain"];
    part["witness"] = witness_json(bracket);
    parts.push_back(std::move(part));
  }
  return parts;
}

Json brackets_fields(std::string_view file, const GraphModel& model, const Brackets& brackets) {
  const LargestPart largest(brackets);
  Json fields = {{"status", "accepted"}};
  fields.update(ends_fields(largest.lower, largest.upper));
  fields.update(model_fields(file, model));
  fields.update(question_fields(written_out(model.graph, brackets.parts[0].question)));
  fields["witness"] = witness_json(largest.steepest.bracket);
  if (is_randomised(brackets)) {
    fields["error_probability"] = Bracket::kErrorProbability;
  }
  if (brackets.parts.size() > 1) {
    fields["domain"] = {{"kind", "union"}};
    fields["parts"] = union_json(model.graph, brackets);
  }
  if (brackets.claim) {
    const auto [limit, verdict] = *brackets.claim;
    fields["at_most"] = {{"limit", limit}, {"verdict", verdict_name(verdict)}};
  }
  if (brackets.searches.empty()) {
    return fields;
  }
  const CertifyResult search = joint_search(brackets);
  fields["status"] = status_name(search.status);
  if (search.kinks) {
    fields["network"]["kinks"] = *search.kinks;
  }
  if (std::isfinite(search.norm_product)) {
    fields["norm_product"] = search.norm_product;
  }
  fields["method"] = method_name(search.method);
  fields["nodes"] = search.nodes;
  fields["seconds"] = search.seconds;
  fields["upper_end_stopped"] = search.status == Status::time_limit && search.upper_end_stopped;
  if (!search.cause.empty()) {
    fields["cause"] = search.cause;
  }
  if (brackets.layers) {
    fields["by_layer"] = Json::array();
    for (const auto& [depth, name, width, lower, upper] : *brackets.layers) {
      fields["by_layer"].push_back({{"depth", depth},
                                    {"name", printable(name)},
                                    {"width", width},
                                    {"lower", lower},
                                    {"upper", upper}});
    }
  }
  return fields;
}

}  // namespace

std::vector<LayerRow> layer_rows(const GraphModel& model, const Brackets& brackets) {
  if (!brackets.layers) {
    return {};
  }
  std::vector<LayerBracket> layers = *brackets.layers;
  const Bracket& whole = brackets.parts[0].bracket;
  const Question& question = brackets.parts[0].question;
  const Index outputs = question.output || question.margin ? 1 : model.graph.outputs();
  layers.push_back({0, "", outputs, whole.lower(), whole.upper()});
  const auto quotient = [](double top, double bottom) {
    return std::isfinite(top / bottom) ? fmt::format("{:.3g}", top / bottom) : "-";
  };
  std::vector<LayerRow> rows;
  rows.reserve(layers.size());
  for (const LayerBracket& layer : layers) {
    rows.push_back({layer, layer.depth > 0 ? std::to_string(layer.depth) : "output",
                    decimal_down(layer.lower, 4), decimal_up(layer.upper, 4),
                    quotient(layer.upper, layer.lower),
                    quotient(layer.lower, rows.empty() ? 0 : rows.back().layer.lower)});
  }
  return rows;
}

const char* status_name(Status status) { return status_words(status).name; }

std::string stopped_line(Status status) {
  const std::string_view reason = status_words(status).reason;
  return reason.empty() ? "" : labelled_line("Stopped", reason);
}

std::string brackets_text(std::string_view file, const GraphModel& model,
                          const Brackets& brackets) {
  const std::string claim = brackets.claim ? claim_line(model, *brackets.claim) : "";
  std::string text = headline(file, model);
  if (brackets.searches.empty()) {
    return text + bracket_lines(model, brackets, "certificate accepted") + claim +
           chance_line(brackets) + assumption_lines(model);
  }
  const CertifyResult search = joint_search(brackets);
  text += bracket_lines(model, brackets, effort_text(search));
  if (std::isfinite(search.norm_product)) {
    text += fmt::format("  product of layer norms: {:.4g} (estimate)\n", search.norm_product);
  }
  text += search.cause.empty() ? "" : labelled_line("Cause", search.cause);
  text += claim + (search.status == Status::time_limit && search.upper_end_stopped
                       ? advice_lines(model, brackets)
                       : stopped_line(search.status));
  if (search.method != BoundMethod::two_layer) {
    text += labelled_line("Method", method_text(search.method));
  }
  text += chance_line(brackets);
  if (const Network* network = model.graph.two_layer(); search.kinks && network != nullptr) {
    text += labelled_line("Kinks", kinks_text(*search.kinks, *network));
  }
  return text + assumption_lines(model) + layer_lines(model, brackets);
}

std::string brackets_json(std::string_view file, const GraphModel& model,
                          const Brackets& brackets) {
  return json_text(brackets_fields(file, model, brackets));
}

std::string certify_text(std::string_view file, const GraphModel& model,
                         const CertifyOptions& options, const CertifyResult& result) {
  return brackets_text(file, model, {{{options.question, result.bracket}}, {result}});
}

Json certify_fields(std::string_view file, const GraphModel& model, const CertifyOptions& options,
                    const CertifyResult& result) {
  return brackets_fields(file, model, {{{options.question, result.bracket}}, {result}});
}

std::string rejection_json(std::string_view file, const GraphModel& model,
                           std::string_view reason) {
  Json fields = {{"status", "rejected"}, {"reason", reason}};
  fields.update(model_fields(file, model));
  return json_text(fields);
}

}  // namespace kinkbound::report
