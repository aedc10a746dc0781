#include "model/same_node.hpp"

#include <algorithm>

namespace kinkbound {
namespace {

bool is_same_step(const LinearOperator& one, const LinearOperator& other) {
  if (one.kind() == LinearOperator::Kind::dense && other.kind() == one.kind()) {
    return &one.weight() == &other.weight() || one.weight() == other.weight();
  }
  const auto entries = [](const LinearOperator& step, Index row) {
    std::vector<std::pair<Index, double>> found;
    step.for_each_in_row(row, [&](Index column, double weight) {
      if (weight != 0) {
        found.emplace_back(column, weight);
      }
    });
    return found;
  };
  for (Index row = 0; row < one.rows(); ++row) {
    if (entries(one, row) != entries(other, row)) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool is_same_node(const GraphNode& one, const GraphNode& other) {
  return one.size() == other.size() && one.bias == other.bias && one.rule == other.rule &&
         std::ranges::equal(one.terms, other.terms, [](const GraphTerm& a, const GraphTerm& b) {
           return a.source == b.source && is_same_step(a.step, b.step);
         });
}

}  // namespace kinkbound
