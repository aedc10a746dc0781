#include <fmt/core.h>

#include <algorithm>

#include "report/audit_words.hpp"
#include "report/bounds.hpp"
#include "report/plot.hpp"
#include "report/text.hpp"

namespace kinkbound::report {
namespace {

/// More marks than this would not show, and would only make the page large.
constexpr std::size_t kMostAuditMarks = 500;
constexpr std::size_t kMostClassesListed = 50;

using HtmlRows = std::vector<std::vector<Html>>;

Html audit_overview(const AuditSources& sources, const AuditResult& result) {
  const Bracket& bracket = result.constant.bracket;
  std::string model = headline(sources.model_file + ":", sources.model);
  model.pop_back();
  Html verdict;
  for (const std::string& sentence : audit_words::verdict(result, sources.model)) {
    verdict += paragraph(sentence);
  }
  HtmlRows rows{
      {"Network", model},
      {"Data", sources.data_file + ": " + audit_words::data_summary(sources.data)},
      {"Fit", audit_words::fit_summary(result)},
      {"Constant",
       Html::element("strong", interval_text(bracket.lower(), bracket.upper())) +
           fmt::format(" ({}); {}",
                       question_text(audit_words::question_on(result.domain), sources.model),
                       audit_words::bracket_remark(result))}};
  return table({{}, {}}, rows) + callout(verdict);
}

Html audit_floors(const AuditResult& result) {
  const Bracket& bracket = result.constant.bracket;
  const auto kinds = audit_words::kinds_of_number(result);
  std::vector<PlotRange> ranges = {
      {"this network", bracket.lower(), bracket.upper(),
       decimal_down(bracket.lower(), 5) + " to " + decimal_up(bracket.upper(), 5)}};
  if (const double floor = result.data_floor.result.floor; result.data_floor.comparable) {
    ranges.push_back({"data floor (proved)", floor, floor, decimal_down(floor, 4), 2});
  }
  if (result.law && result.law->comparable) {
    const double floor = result.law->result.floor.value_or(0);
    ranges.push_back({"law's floor (conditional)", floor, floor, decimal_down(floor, 4), 1});
  }
  if (result.rate) {
    ranges.push_back({"rate (no bound)", *result.rate, *result.rate, kinds.back().value, 5, true});
  }
  HtmlRows rows;
  for (const auto& [name, value, meaning] : kinds) {
    rows.push_back({name, value, meaning});
  }
  return section(
      "How steep a fit must be",
      range_plot("A floor is drawn only if it bounds the constant on this domain. No "
                 "floor promises that a network so flat exists.",
                 {.title = "Lipschitz constant (logarithmic)", .logarithmic = true}, ranges) +
          table({{"Kind"}, {"Value", true}, {"Meaning"}}, rows));
}

Html audit_hypotheses(const AuditResult& result) {
  HtmlRows rows;
  for (const auto& [name, state, evidence] : result.hypotheses) {
    const Tone tone = state == Hypothesis::State::consistent ? Tone::good : Tone::neutral;
    rows.push_back({name, badge(audit_words::state_words(state), tone), evidence});
  }
  return section(
      "Hypotheses of the law",
      table({{"Hypothesis"}, {"State"}, {"Evidence"}}, rows) +
          footnote("The law is about random data with noisy labels, so most real data do not meet "
                   "these, and that is no fault of the network. Consistent means that no check "
                   "spoke against one."));
}

/// The values in falling order against their ranks from 1, thinned evenly.
std::vector<PlotPoint> ranked_points(std::vector<double> values) {
  std::ranges::sort(values, std::greater());
  const std::size_t stride = (values.size() + kMostAuditMarks - 1) / kMostAuditMarks;
  std::vector<PlotPoint> points;
  for (std::size_t k = 0; k < values.size(); k += stride) {
    points.push_back({static_cast<double>(k + 1), values[k]});
  }
  return points;
}

Html kink_strengths(const AuditResult& result) {
  if (!result.kinks || result.kinks->kinks.empty()) {
    return {};
  }
  const bool limited = !result.kinks->shares.empty();
  std::vector<double> heights;
  for (std::size_t k = 0; k < result.kinks->kinks.size(); ++k) {
    heights.push_back(limited ? 100 * result.kinks->shares[k] : result.kinks->kinks[k].strength);
  }
  return plot(limited
                  ? "Rigidity: no kink changes the slope along the domain by more than twice the "
                    "Lipschitz constant. The upper bound stands for the constant here."
                  : "On the circle rigidity is false, so the kinks have no limit.",
              {.title = "kinks, strongest first", .whole = true},
              {.title = limited ? "share of the rigidity limit (%)" : "change of slope"},
              {{"", Mark::bars, ranked_points(std::move(heights))}});
}

Html class_table(const ClassifierAudit& classifier, const std::vector<std::string>& outputs) {
  std::vector<std::vector<double>> radii(classifier.classes.size());
  for (std::size_t row = 0; row < classifier.radii.size(); ++row) {
    radii[classifier.row_classes[row]].push_back(classifier.radii[row]);
  }
  HtmlRows rows;
  for (std::size_t k = 0; k < std::min(radii.size(), kMostClassesListed); ++k) {
    std::vector<double>& own = radii[k];
    std::ranges::sort(own);
    const std::string& label = classifier.classes[k];
    const bool named = outputs.size() == radii.size() && outputs[k] != label;
    rows.push_back({named ? fmt::format("{} ({})", label, outputs[k]) : label,
                    std::to_string(own.size()),
                    std::to_string(own.end() - std::ranges::upper_bound(own, 0.0)),
                    own.empty() ? "none" : decimal_down(own[own.size() / 2], 3)});
  }
  const Html listed =
      table({{"Class"}, {"Rows", true}, {"With a radius", true}, {"Median radius", true}}, rows);
  return rows.size() == radii.size()
             ? listed
             : listed +
                   footnote(fmt::format("The first {} of {} classes.", rows.size(), radii.size()));
}

Html grid_table(const ClassifierAudit& classifier) {
  const Index count = std::ssize(classifier.radii);
  HtmlRows rows;
  for (const auto& [radius, proved, unbroken] : audit_words::certified_rows(classifier)) {
    rows.push_back({fmt::format("{}", radius), audit_words::percent_down(proved, count),
                    audit_words::percent_down(unbroken, count), std::to_string(unbroken - proved)});
  }
  return rows.empty() ? Html()
                      : table({{"Radius"},
                               {"Proved", true},
                               {"Survive an attack", true},
                               {"Rows left open", true}},
                              rows);
}

Html audit_radii(const ClassifierAudit& classifier, const GraphModel& model) {
  const std::vector<PlotPoint> proved = audit_words::proved_curve(classifier);
  const double reach =
      std::max(proved.back().x, classifier.grid.empty() ? 0 : classifier.grid.back());
  const double last = axis_ticks({}, 0, reach).back().value;
  return section(
      "Certified accuracy",
      plot("The share of rows that keep their class under every change up to this size that stays "
           "in the domain lies between the two curves. The attack is a search, and proves nothing.",
           {.title = fmt::format("radius ({})", audit_words::radii_question(classifier, model))},
           {.title = "rows (%)", .include = {0, 100}},
           {{"proved", Mark::steps, proved},
            {"survive an attack", Mark::steps, audit_words::unbroken_curve(classifier, last)}}) +
          grid_table(classifier) + class_table(classifier, model.output_names));
}

}  // namespace

Html audit_html(const AuditSources& sources, const AuditResult& result) {
  const Graph& graph = sources.model.graph;
  Html page = audit_overview(sources, result);
  if (result.classifier) {
    page += audit_radii(*result.classifier, sources.model);
  }
  if (const auto assumed = audit_words::all_assumptions(sources, result); !assumed.empty()) {
    page += section("Assumed", bullet_list({assumed.begin(), assumed.end()}));
  }
  page += audit_floors(result) + audit_hypotheses(result);
  if (const Network* network = graph.two_layer()) {
    page += section("Kinks", paragraph(audit_words::kinks_summary(*network, result) + ".") +
                                 kink_strengths(result));
  }
  return page + footnote(
                    "Proved means in real arithmetic, for the float64 weights and rows as "
                    "read. Made by kinkbound " KINKBOUND_VERSION ".");
}

}  // namespace kinkbound::report
