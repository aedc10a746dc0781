#include "proof/graph/maxima.hpp"

namespace kinkbound::proof {
namespace {

using RowEntries = std::vector<std::pair<Index, double>>;

void read_row(const GraphTerm& term, Index row, RowEntries& entries) {
  entries.clear();
  term.step.for_each_in_row(row, [&](Index k, double weight) { entries.emplace_back(k, weight); });
}

bool only_adds_rows(const GraphNode& node, size_t terms) {
  return node.terms.size() == terms && std::ranges::all_of(node.terms, is_listed_by_rows) &&
         (node.bias.array() == 0).all();
}

std::optional<MaxRound> as_max_round(const std::vector<GraphNode>& nodes, Index pooled) {
  const GraphNode& node = nodes[pooled];
  if (!only_adds_rows(node, 2)) {
    return std::nullopt;
  }
  MaxRound round{node.terms[0].source, node.terms[1].source, pooled, {}};
  const GraphNode& units = nodes[round.excess];
  if (!units.rule.is_relu() || !only_adds_rows(units, 1) || units.terms[0].source != round.source) {
    return std::nullopt;
  }
  RowEntries kept;
  RowEntries added;
  RowEntries pair;
  for (Index j = 0; j < node.size(); ++j) {
    read_row(node.terms[0], j, kept);
    read_row(node.terms[1], j, added);
    if (kept.size() != 1 || kept[0].second != 1 || added.size() > 1) {
      return std::nullopt;
    }
    round.entries.push_back({kept[0].first, kept[0].first, -1});
    for (const auto& [unit, weight] : added) {
      read_row(units.terms[0], unit, pair);
      std::ranges::sort(pair, {}, &RowEntries::value_type::second);
      if (weight != 1 || pair.size() != 2 || pair[0] != std::pair(kept[0].first, -1.0) ||
          pair[1].second != 1) {
        return std::nullopt;
      }
      round.entries.back() = {pair[1].first, kept[0].first, unit};
    }
  }
  return round;
}

}  // namespace

std::vector<MaxRound> max_rounds(const std::vector<GraphNode>& nodes) {
  std::vector<MaxRound> rounds;
  for (Index index = 1; index < std::ssize(nodes); ++index) {
    if (std::optional<MaxRound> round = as_max_round(nodes, index)) {
      rounds.push_back(std::move(*round));
    }
  }
  return rounds;
}

void MaximumIntervals::narrow(Index index, std::span<const Interval> values, Ranges& ranges) {
  const auto narrow_unit = [&](Index j, Interval other) {
    Interval& range = ranges.units[problem_.first_unit[index] + j].range;
    range = intersection(range, other);
  };
  for (Index j = 0; j < std::ssize(maxima_[index]); ++j) {
    narrow_unit(j, maxima_[index][j]);
  }
  maxima_[index] = {};
  for (const MaxRound& round : rounds_) {
    if (round.excess != index) {
      continue;
    }
    const std::vector<Interval>& earlier = maxima_[round.source];
    const auto value = [&](Index k) {
      const Interval& given = values[problem_.first_value[round.source] + k];
      return earlier.empty() ? given : intersection(given, earlier[k]);
    };
    for (const auto& [a, b, unit] : round.entries) {
      const Interval one = value(a);
      const Interval other = value(b);
      maxima_[round.pooled].emplace_back(larger(one.low, other.low), larger(one.high, other.high));
      // A difference that rounds to 0 is exact.
      const auto most = [](double difference) { return difference == 0 ? 0 : above(difference); };
      if (unit >= 0) {
        narrow_unit(unit, {-most(other.high - one.low), most(one.high - other.low)});
      }
    }
  }
}

}  // namespace kinkbound::proof
