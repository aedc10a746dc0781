#include "report/audit_words.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "model/exact.hpp"
#include "report/bounds.hpp"
#include "report/plot.hpp"
#include "report/text.hpp"

namespace kinkbound::report::audit_words {
namespace {

/// A floor further under the bracket than this says nothing about the network.
constexpr double kMostTellingRatio = 20;
/// More steps than this would not show.
constexpr std::size_t kMostCurveSteps = 500;

std::string at_least(double floor) { return "L >= " + decimal_down(floor, 4); }

std::string times_above(const AuditResult& result, double floor) {
  return decimal_up(round_up(Rational(result.constant.bracket.upper()) / floor), 3);
}

std::string why_no_law(const AuditResult& result) {
  std::string names;
  for (const Hypothesis& hypothesis : result.hypotheses) {
    if (hypothesis.state == Hypothesis::State::violated) {
      names += (names.empty() ? "" : ", ") + hypothesis.name;
    }
  }
  return names.empty() ? "no noise level is stated with `noise`" : "not met: " + names;
}

std::string doing_as_well(const RowsFloor& floor) {
  return floor.margin ? fmt::format("a margin of {} on the best {} rows",
                                    decimal_up(*floor.margin, 4), floor.rows)
                      : "this error on these rows";
}

/// The networks that the law's floor is about.
std::string law_class(const FloorOptions& options) {
  return options.hidden.empty() ? counted(options.kinks.value_or(0), "kink")
                                : "these layers and no larger norms";
}

KindOfNumber law_kind(const AuditResult& result) {
  if (!result.law) {
    return {"law's floor", "none", why_no_law(result)};
  }
  const LawAudit& law = *result.law;
  return {"law's floor", at_least(law.result.floor.value_or(0)),
          fmt::format("{}networks with {}, if the hypotheses hold; failure probability {}",
                      law.result.proof ? "test " + law.result.proof->test + ": " : "",
                      law_class(law.options), law.options.setting.delta)};
}

std::string data_verdict(const AuditResult& result) {
  const RowsFloor& floor = result.data_floor;
  if (floor.result.floor == 0) {
    return floor.result.cut_short ? "Time ran out before the data floor was found."
                                  : "These rows force no slope on a function that does this well.";
  }
  const std::string claim = fmt::format("No function at all reaches {} with a constant under {}",
                                        doing_as_well(floor), decimal_down(floor.result.floor, 4));
  if (!floor.comparable) {
    return claim + ", on a domain that holds the rows. The chosen domain does not.";
  }
  if (result.constant.bracket.upper() > kMostTellingRatio * floor.result.floor) {
    return claim + ".";
  }
  return fmt::format("{}, so none is more than {} times flatter than this network.", claim,
                     times_above(result, floor.result.floor));
}

std::string law_verdict(const AuditResult& result) {
  if (!result.law) {
    return "The law of robustness, which is about fitting noise, does not apply here.";
  }
  const LawAudit& law = *result.law;
  const double floor = law.result.floor.value_or(0);
  if (floor == 0) {
    return "The law of robustness applies, but at this size and error its floor is 0.";
  }
  const std::string claim = fmt::format(
      "If the rows are independent and as noisy as {}, no network with {} fits this well with a "
      "constant under {}",
      law.options.setting.noise ? "you state" : "coin flips", law_class(law.options),
      decimal_down(floor, 4));
  if (!law.comparable) {
    return claim + ", on the law's domain. The chosen domain does not hold that one.";
  }
  return fmt::format("{}; this one is at most {} times above that.", claim,
                     times_above(result, floor));
}

/// For each row, the least radius at which it does not count as a survivor.
std::vector<double> survival_limits(const ClassifierAudit& classifier) {
  std::vector<double> limits = classifier.attack_distances;
  for (const Index row : classifier.not_attacked) {
    const double proved = classifier.radii[row];
    limits[row] = proved > 0 ? std::nextafter(proved, HUGE_VAL) : 0;
  }
  return limits;
}

std::string radius_units(const ClassifierAudit& classifier, const std::vector<std::string>& names) {
  std::string text = classifier.input_scale.size() > 0 ? " in multiples of the scales" : "";
  if (!classifier.inputs.empty()) {
    text += fmt::format(", changing only input{} {}", classifier.inputs.size() > 1 ? "s" : "",
                        entry_names(names, classifier.inputs, ", "));
  }
  return text;
}

std::string radii_verdict(const ClassifierAudit& classifier, const GraphModel& model) {
  std::vector<double> radii = classifier.radii;
  std::ranges::sort(radii);
  const double median = radii[radii.size() / 2];
  if (median == 0) {
    return "Most rows have no certified radius.";
  }
  return fmt::format(
      "At least half of the rows provably keep their class within L{} distance {}{}{}.",
      norm_name(classifier.norm), decimal_down(median, 3),
      radius_units(classifier, model.input_names),
      classifier.domain.kind() == Domain::Kind::all ? "" : ", as long as they stay in the domain");
}

}  // namespace

std::string data_summary(const Dataset& data) {
  std::string text =
      fmt::format("{} of {}", counted(data.size(), "row"), counted(data.inputs.cols(), "input"));
  if (data.label_names.size() == 1) {
    return text + ", label " + data.label_names[0];
  }
  return text + ", " + counted(data.labels.cols(), "label column");
}

std::string fit_summary(const AuditResult& result) {
  std::string error =
      fmt::format("MSE {:.4g}, against {:.4g} for a constant", result.mse, result.label_variance);
  if (!result.classifier) {
    return error;
  }
  const Index correct = result.classifier->correct;
  const std::string accuracy = fmt::format(
      "accuracy {} ({} of {})", percent_down(correct, result.rows), correct, result.rows);
  // The error of logits against the labels means nothing, unless they were trained on it.
  return result.mse < result.label_variance ? accuracy + "; " + error : accuracy;
}

std::string kinks_summary(const Network& network, const AuditResult& result) {
  if (!result.constant.kinks) {
    return "not counted, as smooth activations escape rigidity";
  }
  std::string text =
      fmt::format("{} from {}", *result.constant.kinks, counted(network.width(), "unit"));
  if (!result.kinks) {
    return text;
  }
  const std::array<std::pair<UnitFate, const char*>, 4> fates{{{UnitFate::merged, "merged"},
                                                               {UnitFate::cancelled, "cancelled"},
                                                               {UnitFate::dead, "dead"},
                                                               {UnitFate::affine, "affine"}}};
  for (const auto& [fate, name] : fates) {
    if (const auto count = std::ranges::count(result.kinks->fates, fate); count > 0) {
      text += fmt::format(", {} {}", count, name);
    }
  }
  if (!result.kinks->shares.empty()) {
    return text + fmt::format("; the strongest is at {:.3g}% of its rigidity limit",
                              100 * std::ranges::max(result.kinks->shares));
  }
  return result.kinks->kinks.empty() ? text : text + "; on the circle there is no rigidity limit";
}

std::string bracket_remark(const AuditResult& result) {
  const Bracket& bracket = result.constant.bracket;
  return fmt::format(
      "proved, {}{}", gap_text(bracket.lower(), bracket.upper()),
      result.constant.status == Status::time_limit ? " (`time_limit` narrows it)" : "");
}

std::vector<KindOfNumber> kinds_of_number(const AuditResult& result) {
  const RowsFloor& floor = result.data_floor;
  const KindOfNumber of_rows{"data floor", at_least(floor.result.floor),
                             fmt::format("any function with {}; proved{}", doing_as_well(floor),
                                         floor.result.cut_short ? ", cut short" : "")};
  std::vector<KindOfNumber> kinds{of_rows, law_kind(result)};
  if (result.rate) {
    kinds.push_back({"rate", fmt::format("{:.3g}", *result.rate),
                     fmt::format("sqrt(rows / {}), which bounds nothing",
                                 result.constant.kinks ? "kinks" : "width")});
  }
  return kinds;
}

const char* state_words(Hypothesis::State state) {
  if (state == Hypothesis::State::not_checkable) {
    return "not checkable";
  }
  return state == Hypothesis::State::consistent ? "consistent" : "not met";
}

std::vector<CertifiedRows> certified_rows(const ClassifierAudit& classifier) {
  const std::vector<double> limits = survival_limits(classifier);
  std::vector<CertifiedRows> table;
  for (const double radius : classifier.grid) {
    table.push_back(
        {radius, std::ranges::count_if(classifier.radii, [&](double own) { return own >= radius; }),
         std::ranges::count_if(limits, [&](double own) { return own > radius; })});
  }
  return table;
}

std::vector<PlotPoint> proved_curve(const ClassifierAudit& classifier) {
  std::vector<double> radii = classifier.radii;
  std::ranges::sort(radii);
  const auto count = static_cast<double>(radii.size());
  std::vector<PlotPoint> curve;
  double from = 0;
  for (auto k = static_cast<std::size_t>(std::ranges::count(radii, 0.0)); k < radii.size();
       k += radii.size() / kMostCurveSteps + 1) {
    curve.push_back({from, 100 * static_cast<double>(radii.size() - k) / count});
    from = radii[k];
  }
  curve.push_back({from, 0});
  return curve;
}

std::vector<PlotPoint> unbroken_curve(const ClassifierAudit& classifier, double last) {
  std::vector<double> distances = survival_limits(classifier);
  std::ranges::sort(distances);
  const auto count = static_cast<double>(distances.size());
  const auto broken = static_cast<std::size_t>(std::ranges::count(distances, 0.0));
  std::vector<PlotPoint> curve{{0, 100 * (1 - static_cast<double>(broken) / count)}};
  for (std::size_t k = broken; k < distances.size() && distances[k] <= last;
       k += distances.size() / kMostCurveSteps + 1) {
    curve.push_back({distances[k], 100 * (1 - static_cast<double>(k + 1) / count)});
  }
  curve.push_back({last, curve.back().y});
  return curve;
}

std::string radii_question(const ClassifierAudit& classifier, const GraphModel& model) {
  return fmt::format("L{}{}, on {}", norm_name(classifier.norm),
                     radius_units(classifier, model.input_names),
                     classifier.domain.describe(model.graph.inputs()));
}

std::string percent_down(Index part, Index whole) {
  const Index tenths = 1000 * part / whole;
  return fmt::format("{}%", static_cast<double>(tenths) / 10);
}

std::optional<std::string> time_remark(const AuditResult& result) {
  if (result.interrupted) {
    return "The audit was interrupted: its bounds hold, but may be loose.";
  }
  if (result.classifier && result.classifier->cut_short) {
    return "The radii hold, but time ran out before every row was tried in full (`time_limit`).";
  }
  return std::nullopt;
}

std::vector<std::string> verdict(const AuditResult& result, const GraphModel& model) {
  std::vector<std::string> sentences;
  if (result.classifier) {
    sentences.push_back(radii_verdict(*result.classifier, model));
    if (const Index left = std::ssize(result.classifier->not_attacked); left > 0) {
      sentences.push_back(fmt::format(
          "The attack did not reach {}, for lack of time or outside the domain: such a row counts "
          "as a survivor only where it is proved.",
          counted(left, "row")));
    }
  }
  sentences.insert(sentences.end(), {data_verdict(result), law_verdict(result)});
  if (std::optional<std::string> remark = time_remark(result)) {
    sentences.push_back(std::move(*remark));
  }
  return sentences;
}

std::vector<std::string> all_assumptions(const AuditSources& sources, const AuditResult& result) {
  std::vector<std::string> all = sources.model.assumptions;
  all.insert(all.end(), sources.data.assumptions.begin(), sources.data.assumptions.end());
  all.insert(all.end(), result.assumptions.begin(), result.assumptions.end());
  return all;
}

std::string assumed_lines(const std::vector<std::string>& assumptions) {
  std::string text = assumptions.empty() ? "" : "\nAssumed\n";
  for (const std::string& line : assumptions) {
    text += wrapped_after("  - ", printable(line));
  }
  return text;
}

}  // namespace kinkbound::report::audit_words
