#include "report/reproduce_words.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "report/bounds.hpp"

namespace kinkbound::report::reproduce_words {
namespace {

using reproduction::Kind;

constexpr std::array kKinds{
    KindWords{Kind::setting, "setting", "", ""},
    KindWords{Kind::paper, "paper", "paper", "As printed in the paper."},
    KindWords{Kind::estimate, "estimate", "estimate", "Sampled or computed here, and not proved."},
    KindWords{Kind::proved, "proved", "proved", "A bracket that holds with rounding included."},
    KindWords{Kind::rate, "rate", "rate",
              "A formula with its unknown constants set to 1. It bounds nothing."},
    KindWords{Kind::law_floor, "law_floor", "law's floor",
              "A lower bound at that width, with probability 0.99 over the data."},
    KindWords{Kind::data_floor, "data_floor", "data floor",
              "A lower bound for every function on these very points."}};

}  // namespace

const KindWords& words(Kind kind) { return *std::ranges::find(kKinds, kind, &KindWords::kind); }

std::vector<KindWords> legend(const reproduction::Result& result) {
  std::set<Kind> used;
  for (const auto& experiment : result.experiments) {
    for (const auto& table : experiment.tables) {
      for (const auto& column : table.columns) {
        used.insert(column.kind);
      }
    }
  }
  used.erase(Kind::setting);
  std::vector<KindWords> entries;
  std::ranges::copy_if(kKinds, std::back_inserter(entries),
                       [&](const KindWords& entry) { return used.contains(entry.kind); });
  return entries;
}

std::string cell_text(const reproduction::Cell& cell, Kind kind) {
  if (const auto* text = std::get_if<std::string>(&cell)) {
    return *text;
  }
  if (const auto* whole = std::get_if<Index>(&cell)) {
    return std::to_string(*whole);
  }
  if (const auto* range = std::get_if<reproduction::Interval>(&cell)) {
    return fmt::format("[{}, {}]", decimal_down(range->lower, 5), decimal_up(range->upper, 5));
  }
  const auto* number = std::get_if<double>(&cell);
  if (!number) {
    return "-";
  }
  const int digits = std::abs(*number) < 1000 ? 4 : 6;
  return kind == Kind::law_floor || kind == Kind::data_floor
             ? decimal_down(*number, digits)
             : fmt::format("{:.{}g}", *number, digits);
}

bool holds_words(const reproduction::Table& table, std::size_t column) {
  return std::ranges::any_of(table.rows, [&](const auto& row) {
    return std::holds_alternative<std::string>(row[column]);
  });
}

std::string verdict(const reproduction::Experiment& experiment) {
  if (experiment.evidence) {
    return experiment.agrees ? "numerical evidence: consistent" : "numerical evidence: in conflict";
  }
  return (experiment.agrees ? "agrees" : "disagrees") +
         (experiment.caveat.empty() ? "" : "; " + experiment.caveat);
}

std::string introduction(const reproduction::Result& result) {
  return fmt::format(
      "The checks of \"A law of robustness for two-layer neural networks with arbitrary weights\" "
      "(arXiv:2607.07778), computed afresh with seed {}. L is a Lipschitz constant in the 2-norm; "
      "on the sphere, distances are chords.",
      result.seed);
}

std::string unfinished_text(const reproduction::Result& result) {
  std::string names;
  for (const std::string& name : result.unfinished) {
    names += (names.empty() ? "" : ",") + name;
  }
  return names.empty() ? "" : "Interrupted. For the rest, run again with `only` " + names;
}

}  // namespace kinkbound::report::reproduce_words
