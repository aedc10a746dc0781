#include "report/canon.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "report/bounds.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace kinkbound::report {
namespace {

constexpr std::array kFateNames = {"kept", "merged", "cancelled", "dead", "affine"};
constexpr size_t kKinksShown = 5;
constexpr size_t kUnitsShown = 8;

std::string unit_list(std::span<const Index> units) {
  const size_t shown = std::min(units.size(), kUnitsShown);
  return fmt::format("{}{}", fmt::join(units.first(shown), ", "),
                     shown < units.size() ? fmt::format(" and {} more", units.size() - shown) : "");
}

std::string fate_lines(const std::vector<UnitFate>& fates) {
  std::array<std::vector<Index>, kFateNames.size()> units;
  for (Index unit = 0; unit < std::ssize(fates); ++unit) {
    units[static_cast<size_t>(fates[unit])].push_back(unit);
  }
  std::string lines;
  for (size_t fate = 0; fate < units.size(); ++fate) {
    if (!units[fate].empty()) {
      lines += labelled_line(lines.empty() ? "Units" : "",
                             fmt::format("{} {}{}", units[fate].size(), kFateNames[fate],
                                         fate == 0 ? "" : ": " + unit_list(units[fate])));
    }
  }
  return lines;
}

std::string strongest_kink_lines(const std::vector<CanonKink>& kinks) {
  if (kinks.empty()) {
    return "";
  }
  std::vector<size_t> order(kinks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t kink) { return -kinks[kink].strength; });
  order.resize(std::min(order.size(), kKinksShown));
  std::string lines = fmt::format("  {:>10}  {:>10}  units\n", "strength", "threshold");
  for (const size_t kink : order) {
    lines += fmt::format("  {:10.4g}  {:10.4g}  {}\n", kinks[kink].strength, kinks[kink].threshold,
                         unit_list(kinks[kink].units));
  }
  if (order.size() < kinks.size()) {
    lines += fmt::format("  and {} more, which the JSON lists\n", kinks.size() - order.size());
  }
  return lines;
}

std::string canon_change_text(const CanonOptions& options, const CanonResult& result) {
  if (result.exact()) {
    return "none: proved exactly equal on the domain";
  }
  std::string bound = decimal_up(result.change, 3);
  if (result.change_per_norm > 0) {
    bound += fmt::format(" + {} |x|", decimal_up(result.change_per_norm, 3));
  }
  const bool merged = std::ssize(result.kinks) < result.exact_kinks;
  const bool over =
      options.tolerance > 0 && std::max(result.change, result.change_per_norm) > options.tolerance;
  return fmt::format("at most {} in the outputs, proved, from {}rounding to float64{}", bound,
                     merged ? "merging and " : "",
                     over ? ", which alone exceeds the tolerance" : "");
}

}  // namespace

const char* fate_name(UnitFate fate) { return kFateNames[static_cast<size_t>(fate)]; }

std::string canon_text(std::string_view file, const GraphModel& model, const CanonOptions& options,
                       const CanonResult& result, std::string_view saved) {
  const Index inputs = model.graph.inputs();
  const Index kinks = std::ssize(result.kinks);
  std::string text = headline(file, model);
  text += fmt::format(
      "\n{} kink{} on {}{}\n", kinks, kinks == 1 ? "" : "s",
      options.domain.in_dimension(inputs).describe(inputs),
      kinks < result.exact_kinks
          ? fmt::format(", merged from {} within {}", result.exact_kinks, options.tolerance)
          : "");
  text += strongest_kink_lines(result.kinks) + fate_lines(result.fates);
  text += labelled_line("Smallest",
                        fmt::format("{} -> {} ReLU -> {}{}", inputs, kinks, model.graph.outputs(),
                                    result.network.skip.size() > 0 ? ", with a skip term" : ""));
  text += labelled_line("Change", canon_change_text(options, result));
  if (!saved.empty()) {
    text += labelled_line("Saved", printable(saved));
  }
  return text + assumption_lines(model);
}

std::string canon_json(std::string_view file, const GraphModel& model, const CanonOptions& options,
                       const CanonResult& result, std::string_view saved) {
  Json fields = {{"width", result.network.width()},
                 {"skip", result.network.skip.size() > 0},
                 {"exact", result.exact()},
                 {"change", result.change},
                 {"change_per_norm", result.change_per_norm},
                 {"tolerance", options.tolerance}};
  if (!saved.empty()) {
    fields["saved"] = saved;
  }
  fields.update(model_fields(file, model));
  fields["network"]["kinks"] = result.exact_kinks;
  Question question;
  question.domain = options.domain.in_dimension(model.graph.inputs());
  fields["domain"] = question_fields(question)["domain"];
  Json kinks = Json::array();
  for (const CanonKink& kink : result.kinks) {
    kinks.push_back(
        {{"threshold", kink.threshold}, {"strength", kink.strength}, {"units", kink.units}});
  }
  fields["kinks"] = std::move(kinks);
  Json fates = Json::array();
  for (const UnitFate fate : result.fates) {
    fates.push_back(fate_name(fate));
  }
  fields["fates"] = std::move(fates);
  return json_text(fields);
}

}  // namespace kinkbound::report
