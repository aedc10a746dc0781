#include "proof/graph/selection.hpp"

#include <algorithm>

namespace kinkbound::proof {
namespace {

constexpr int kMostExpansions = 256;
constexpr Index kLongestSelectingRow = 8;

bool only_adds_and_subtracts(const GraphTerm& term) {
  const LinearOperator& step = term.step;
  bool whole =
      step.kind() == LinearOperator::Kind::identity ||
      (step.kind() == LinearOperator::Kind::sparse && step.longest_row() <= kLongestSelectingRow);
  for (Index row = 0; whole && row < step.rows(); ++row) {
    step.for_each_in_row(
        row, [&](Index /*column*/, double weight) { whole = whole && std::abs(weight) == 1; });
  }
  return whole;
}

}  // namespace

Selections::Selections(const GraphProblem& problem) : problem_(problem), sums_up_{false} {
  for (const GraphNode& node : std::span(problem.nodes).subspan(1)) {
    const auto is_relu = [](const Activation& activation) { return activation == Activation(); };
    sums_up_.push_back(node.coupling() == nullptr &&
                       std::ranges::all_of(node.activations(), is_relu) &&
                       std::ranges::all_of(node.terms, only_adds_and_subtracts));
  }
}

Selections::Sum Selections::with_pre_activation(Sum sum, Index node, Index entry,
                                                int coefficient) const {
  for (const GraphTerm& term : problem_.nodes[node].terms) {
    term.step.for_each_in_row(entry, [&](Index column, double weight) {
      const Index value = problem_.first_value[term.source] + column;
      auto place = std::ranges::lower_bound(sum, value, {}, &Sum::value_type::first);
      place = place != sum.end() && place->first == value ? place : sum.insert(place, {value, 0});
      if ((place->second += weight > 0 ? coefficient : -coefficient) == 0) {
        sum.erase(place);
      }
    });
  }
  return sum;
}

const std::vector<Index>* Selections::of(Index node, Index entry) {
  if (!sums_up_[node]) {
    return nullptr;
  }
  found_.clear();
  pending_.assign(1, with_pre_activation({}, node, entry, 1));
  for (int expansions = 0; !pending_.empty(); ++expansions) {
    Sum sum = std::move(pending_.back());
    pending_.pop_back();
    if (sum.empty()) {
      continue;
    }
    const auto [value, coefficient] = sum.back();
    sum.pop_back();
    const Index last = problem_.node_of_value(value);
    if (std::abs(coefficient) > 1 || expansions >= kMostExpansions ||
        (!sum.empty() && !sums_up_[last])) {
      return nullptr;
    }
    if (sum.empty()) {
      found_.push_back(value);
      continue;
    }
    if (problem_.nodes[last].has_units()) {
      pending_.push_back(sum);
    }
    pending_.push_back(
        with_pre_activation(std::move(sum), last, value - problem_.first_value[last], coefficient));
  }
  std::ranges::sort(found_);
  found_.erase(std::unique(found_.begin(), found_.end()), found_.end());
  return &found_;
}

}  // namespace kinkbound::proof
