#include "report/sweep_summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/printable.hpp"
#include "paper/sweep/exponent.hpp"
#include "report/bounds.hpp"

namespace kinkbound::report {
namespace {

SweepShape shape_over_seeds(const std::vector<const SweepRecord*>& records) {
  SweepShape shape{.samples = records[0]->cell.samples,
                   .width = records[0]->cell.width,
                   .lower = HUGE_VAL,
                   .law_floor = HUGE_VAL,
                   .data_floor = HUGE_VAL,
                   .form_limit = HUGE_VAL,
                   .matching_upper = 0};
  shape.missed = std::ranges::count(records, false, &SweepRecord::target_met);
  shape.met = shape.missed < std::ssize(records);
  for (const SweepRecord* record : records) {
    if (record->target_met() == shape.met) {
      ++shape.seeds;
      shape.lower = std::min(shape.lower, record->lower);
      shape.upper = std::max(shape.upper, record->upper);
      if (record->law_floor < shape.law_floor) {  // none is the least
        shape.law_floor = record->law_floor;
        shape.law_test = record->law_test;
      }
      shape.form_limit = std::min(shape.form_limit, record->form_limit);
      shape.matching_upper = shape.matching_upper && record->matching_upper
                                 ? std::max(shape.matching_upper, record->matching_upper)
                                 : std::nullopt;
      shape.data_floor = std::min(shape.data_floor, record->data_floor);
    }
  }
  return shape;
}

std::string exponent_text(const SweepExponent& exponent) {
  return exponent.spread ? fmt::format("{:.3f} +/- {:.3f}", exponent.mean, *exponent.spread)
                         : fmt::format("{:.3f}", exponent.mean);
}

constexpr std::array kShapeHeadings{
    "n",    "m",          "n/m",        "activation", "lower", "upper",     "law floor",
    "test", "data floor", "form limit", "matching",   "rate",  "target met"};
constexpr const char* kNoValue = "-";

std::vector<std::string> shape_cells(const SweepShape& shape) {
  const Index met = shape.met ? shape.seeds : 0;
  return {std::to_string(shape.samples),
          std::to_string(shape.width),
          fmt::format("{:.4g}", shape.ratio()),
          shape.activation.empty() ? kNoValue : shape.activation,
          decimal_down(shape.lower, 4),
          decimal_up(shape.upper, 4),
          shape.law_floor ? decimal_down(*shape.law_floor, 3) : kNoValue,
          shape.law_test.empty() ? kNoValue : shape.law_test,
          decimal_down(shape.data_floor, 3),
          shape.form_limit ? decimal_down(*shape.form_limit, 3) : kNoValue,
          shape.matching_upper ? decimal_up(*shape.matching_upper, 3) : kNoValue,
          fmt::format("{:.3g}", std::sqrt(shape.ratio())),
          fmt::format("{}{} of {}", shape.missed > 0 ? "MISSED: " : "", met, met + shape.missed)};
}

std::string sweep_rows_text(const SweepSettings& settings) {
  if (const auto& table = settings.table) {
    return fmt::format("rows of {} with {}, {}", printable(table->file),
                       table->real_labels ? "their labels" : "fair signs",
                       table->on_sphere ? "centred and put on the unit sphere, constants there"
                                        : "constants on R^d");
  }
  return settings.inputs == InputLaw::sphere
             ? "fair signs, constants on the unit sphere"
             : "fair signs, Gaussian inputs, constants on the ball of radius 2";
}

bool only_relu(const SweepSpec& spec) { return spec.activation == SweepSpec().activation; }

}  // namespace

std::vector<SweepShape> sweep_shapes(const SweepResult& result, const SweepGroup& group) {
  std::map<std::pair<Index, Index>, std::vector<const SweepRecord*>> alike;
  for (const SweepRecord& record : result.records) {
    if (sweeping::in_group(record, group)) {
      alike[{record.cell.width, record.cell.samples}].push_back(&record);
    }
  }
  std::vector<SweepShape> shapes;
  shapes.reserve(alike.size());
  for (const auto& [size, records] : alike) {
    shapes.push_back(shape_over_seeds(records));
    shapes.back().activation = only_relu(result.spec) ? "" : group.activation.name();
  }
  return shapes;
}

std::vector<SweepPanel> sweep_panels(const SweepResult& result) {
  std::vector<SweepPanel> panels;
  for (const SweepGroup& group : result.groups) {
    const std::string title = fmt::format("d = {}, target error {}", group.dim, group.mse);
    if (panels.empty() || panels.back().title != title) {
      panels.push_back({title});
    }
    panels.back().groups.push_back(group);
    std::ranges::move(sweep_shapes(result, group), std::back_inserter(panels.back().shapes));
  }
  for (SweepPanel& panel : panels) {
    std::ranges::stable_sort(panel.shapes, {}, [](const SweepShape& shape) {
      return std::pair(shape.width, shape.samples);
    });
  }
  return panels;
}

std::vector<std::vector<std::string>> shape_rows(const std::vector<SweepShape>& shapes) {
  std::vector<std::vector<std::string>> rows{{kShapeHeadings.begin(), kShapeHeadings.end()}};
  std::ranges::transform(shapes, std::back_inserter(rows), shape_cells);
  for (Index column = std::ssize(kShapeHeadings) - 1; column >= 0; --column) {
    if (std::all_of(rows.begin() + 1, rows.end(),
                    [&](const auto& row) { return row[column] == kNoValue; })) {
      for (std::vector<std::string>& row : rows) {
        row.erase(row.begin() + column);
      }
    }
  }
  return rows;
}

std::string sweep_status(const SweepResult& result) {
  return fmt::format("{} of {} cells finished; {}", result.records.size(), result.cells,
                     sweep_rows_text(result.spec.settings));
}

std::vector<std::string> exponent_sentences(const SweepResult& result, const SweepGroup& group) {
  std::vector<std::string> sentences;
  if (const auto& exponent = group.exponent) {
    sentences.push_back(fmt::format(
        "{} in n/m (an estimate; {}). The rate has 0.5.", exponent_text(*exponent),
        exponent->spread ? fmt::format("mean and standard deviation of {} seeds", exponent->seeds)
                         : "one seed, so no spread"));
  } else {
    sentences.emplace_back("Cannot be fitted: no seed has usable cells at two values of n/m.");
  }
  if (!only_relu(result.spec)) {
    sentences[0].insert(0, group.activation.name() + ": ");
  }
  if (group.samples_exponent && group.width_exponent) {
    sentences.push_back(fmt::format("Fitted apart: {} in n, and {} in 1/m.",
                                    exponent_text(*group.samples_exponent),
                                    exponent_text(*group.width_exponent)));
  }
  if (group.exponent && group.widths_above_dim) {
    sentences.push_back(fmt::format(
        "This spans widths above d = {}, where this training gains almost nothing, so it says "
        "little about the law in m.",
        group.dim));
  }
  const auto cells = std::ranges::count_if(
      result.records, [&](const SweepRecord& record) { return sweeping::in_group(record, group); });
  if (cells > group.usable) {
    sentences.push_back(
        fmt::format("Left out: {} of {} cells (target missed, a constant of 0, or under a floor).",
                    cells - group.usable, cells));
  }
  return sentences;
}

std::vector<std::string> under_floor_sentences(const SweepResult& result) {
  std::vector<std::string> sentences;
  for (const SweepRecord& record : result.records) {
    if (!record.under_floor()) {
      continue;
    }
    std::string cause = "a floor rules out any fit with this error";
    if (record.upper < record.data_floor) {
      cause = fmt::format("the data floor is {}, so one of the two proofs is faulty",
                          decimal_down(record.data_floor));
    } else if (record.law_floor) {
      cause = fmt::format("the law's floor is {}: a fault, or a chance of at most {}",
                          decimal_down(*record.law_floor), record.cell.settings.delta);
    }
    const SweepCell& cell = record.cell;
    sentences.push_back(fmt::format(
        "n = {}, d = {}, m = {}, {}, error {}, seed {}: L <= {}, but {}.", cell.samples, cell.dim,
        cell.width, cell.activation.name(), cell.mse, cell.seed, decimal_up(record.upper), cause));
  }
  return sentences;
}

std::vector<std::string> sweep_notes(const SweepResult& result) {
  std::vector<std::string> notes{
      "Each row's bounds hold for every seed that met the target, or for all if none did.",
      result.spec.settings.table
          ? "The data floor is at the error reached. The law gives none for your own inputs."
          : fmt::format(
                "Floors are at the error reached. The law's can fail with probability {} a cell.",
                result.spec.settings.delta),
      "The rate is sqrt(n/m) with its unknown constant set to 1. It bounds nothing.",
      "Exponents describe the upper bounds of the networks found, not the flattest possible."};
  if (std::ranges::any_of(result.records, [](const auto& r) { return r.form_limit.has_value(); })) {
    notes.emplace_back(
        "The form limit, test U, bounds the scale that fit trains and not the constant.");
  }
  if (std::ranges::any_of(result.records,
                          [](const auto& r) { return r.matching_upper.has_value(); })) {
    notes.emplace_back(
        "Matching is the proved upper bound of the matching network, built on the same rows.");
  }
  if (!result.spec.settings.table &&
      !std::ranges::all_of(result.spec.activation, &Activation::is_piecewise_linear)) {
    notes.emplace_back(
        "The law is proved only for piecewise-linear activations. On the sphere, a smooth one gets "
        "test P, which holds for every function and does not grow with n/m.");
  }
  if (const std::string& folder = result.spec.settings.networks; !folder.empty()) {
    const auto lacking = std::ranges::count(result.records, "", &SweepRecord::network);
    notes.push_back(fmt::format("Networks in {}: {}.", printable(folder),
                                std::ssize(result.records) - lacking));
    if (lacking > 0) {
      notes.push_back(fmt::format(
          "Finished cells with no network: {}. If another run does not save them, another release "
          "or processor trained them: delete their lines to train them afresh.",
          lacking));
    }
  }
  for (const std::string& assumption : result.assumptions) {
    notes.push_back("Assumed: " + printable(assumption));
  }
  std::map<std::string, Index> failures;
  for (const SweepRecord& record : result.records) {
    if (!record.failed_hypothesis.empty()) {
      ++failures[record.failed_hypothesis];
    }
  }
  for (const auto& [name, cells] : failures) {
    notes.push_back(
        fmt::format("The law's hypothesis '{}' fails in {} of the cells.", name, cells));
  }
  if (std::ranges::any_of(result.records, &SweepRecord::rows_outside)) {
    notes.emplace_back("Rows outside the ball of radius 2 are left out of the data floor.");
  }
  return notes;
}

}  // namespace kinkbound::report
