#include "lower/steps/merged.hpp"

#include <algorithm>

#include "base/require.hpp"

namespace kinkbound::io::shaped {
namespace {

bool is_identity(const LinearOperator& step) {
  return step.kind() == LinearOperator::Kind::identity;
}

bool have_same_entries(const LinearOperator& first, const LinearOperator& second) {
  const auto same = [](const auto& one, const auto& other) {
    return one.column == other.column && one.value == other.value;
  };
  bool equal = first.kind() == LinearOperator::Kind::sparse && first.rows() == second.rows() &&
               first.cols() == second.cols();
  for (Index row = 0; equal && row < first.rows(); ++row) {
    equal = std::ranges::equal(first.sparse_rows().row(row), second.sparse_rows().row(row), same);
  }
  return equal;
}

}  // namespace

HeldSum MergedSteps::open_sum(const Value& x) {
  if (x.held) {
    return *x.held;
  }
  HeldSum sum = HeldSum::of_node(x.node, size(x), terms_opened_++);
  sum.bias.setZero(sum.size);
  return sum;
}

Steps::Value MergedSteps::apply(const Value& x, const LinearMap& map, const Vector& bias) {
  const LinearOperator& step = map.step;
  require(step.cols() == size(x), "shapes do not match: a step takes {} values, but is given {}",
          step.cols(), size(x));
  HeldSum sum = open_sum(x);
  const auto has_sparse_step = [](const auto& term) { return is_sparse(term.second.step); };
  const bool is_whole = !as_matrices && !is_sparse(step);
  const bool is_bare =
      sum.terms.size() == 1 && sum.bias.isZero(0) && is_identity(sum.terms.begin()->second.step);
  if (!is_identity(step)) {
    if (is_whole ? !is_bare : !std::ranges::all_of(sum.terms, has_sparse_step)) {
      sum = open_sum(built(x));
    }
    for (auto& [place, term] : sum.terms) {
      term.step = is_whole ? step : combined(step, {&term.step, 1}, sum.rounded);
    }
    sum.size = step.rows();
    sum.bias = is_bare || is_whole ? Vector::Zero(sum.size)
                                   : applied(step, entries_of(sum.bias), sum.rounded);
  }
  return Value(std::move(sum) + HeldSum{step.rows(), {}, bias});
}

Steps::Value MergedSteps::add(const Value& left, const Value& right) {
  HeldSum sum = open_sum(left);
  return Value(std::move(sum) + open_sum(right));
}

GraphBuilder::Value MergedSteps::term_node(const GraphTerm& term, const Vector& bias) {
  const auto& [source, step] = term;
  if (!is_sparse(step)) {
    return builder.apply({source}, step, bias);
  }
  const Index entries = is_identity(step) ? step.rows() : step.sparse_rows().entry_count();
  if (as_matrices && 4 * entries > step.rows() * step.cols()) {
    return builder.dense({source}, dense_matrix(step), bias);
  }
  if (is_identity(step) ||
      (entries == step.cols() &&
       have_same_entries(step, LinearOperator::diagonal(Vector::Ones(entries))))) {
    return bias.isZero(0) ? GraphBuilder::Value{source}
                          : builder.apply({source}, LinearOperator::identity(entries), bias);
  }
  for (auto [made, end] = made_.equal_range(source); made != end; ++made) {
    if (have_same_entries(made->second.step, step) && made->second.bias == bias) {
      return made->second.value;
    }
  }
  const GraphBuilder::Value value = builder.apply({source}, step, bias);
  made_.emplace(source, Made{step, bias, {}, value});
  return value;
}

GraphBuilder::Value MergedSteps::built(const Value& x) {
  if (!x.held) {
    return {x.node};
  }
  rounded |= x.held->rounded;
  std::vector<Index> nodes;
  for (const auto& [place, term] : x.held->terms) {
    nodes.push_back(term_node(term, nodes.empty() ? x.held->bias : Vector::Zero(size(x))).node);
  }
  const auto [total, is_new] = totals_.emplace(nodes, GraphBuilder::Value{nodes[0]});
  for (size_t k = 1; is_new && k < nodes.size(); ++k) {
    total->second = builder.add(total->second, {nodes[k]});
  }
  return total->second;
}

Steps::Value MergedSteps::activate(const Value& x, std::vector<Activation> activations) {
  const GraphBuilder::Value input = built(x);
  for (auto [made, end] = made_.equal_range(input.node); made != end; ++made) {
    if (made->second.activations == activations) {
      return made->second.value;
    }
  }
  const GraphBuilder::Value value = builder.activate(input, activations);
  made_.emplace(input.node, Made{LinearOperator::identity(1), {}, std::move(activations), value});
  return value;
}

}  // namespace kinkbound::io::shaped
