#include "lower/steps.hpp"

#include <algorithm>
#include <cmath>

#include "base/require.hpp"
#include "lower/rewrite/sparse_algebra.hpp"

namespace kinkbound::io::shaped {
namespace {

using StepKind = LinearOperator::Kind;

bool is_sparse(const LinearOperator& step) {
  return step.kind() == StepKind::identity || step.kind() == StepKind::sparse;
}

bool have_same_entries(const LinearOperator& first, const LinearOperator& second) {
  const auto same = [](const auto& one, const auto& other) {
    return one.column == other.column && one.value == other.value;
  };
  bool equal = first.kind() == StepKind::sparse && first.rows() == second.rows() &&
               first.cols() == second.cols();
  for (Index row = 0; equal && row < first.rows(); ++row) {
    equal = std::ranges::equal(first.sparse_rows().row(row), second.sparse_rows().row(row), same);
  }
  return equal;
}

Matrix dense_matrix(const LinearOperator& step) {
  Matrix matrix = Matrix::Zero(step.rows(), step.cols());
  for (Index row = 0; row < step.rows(); ++row) {
    step.for_each_in_row(row, [&](Index column, double value) { matrix(row, column) = value; });
  }
  return matrix;
}

}  // namespace

Index Steps::size(Value x) const {
  return x.node < 0 ? sums_.at(-1 - x.node).bias.size() : builder.size(x);
}

void Steps::begin(bool as_matrices) {
  sums_.clear();
  as_matrices_ = as_matrices;
}

Steps::Value Steps::held(Sum sum) {
  sums_.push_back(std::move(sum));
  return {-std::ssize(sums_)};
}

Steps::Sum Steps::sum_of(Value x) {
  if (x.node < 0) {
    return sums_.at(-1 - x.node);
  }
  Sum sum{{}, Vector::Zero(size(x))};
  sum.terms.emplace(terms_opened_++, GraphTerm{x.node, LinearOperator::identity(size(x))});
  return sum;
}

Steps::Value Steps::opened(Value x) { return held(sum_of(built(x))); }

Steps::Value Steps::apply(Value x, const LinearOperator& step, const Vector& bias) {
  if (!merges_) {
    return builder.apply(x, step, bias);
  }
  require(step.cols() == size(x), "shapes do not match: a step takes {} values, but is given {}",
          step.cols(), size(x));
  Sum sum = sum_of(x);
  const auto has_sparse_step = [](const auto& term) { return is_sparse(term.second.step); };
  const bool is_whole = !as_matrices_ && !is_sparse(step);
  const bool is_bare = sum.terms.size() == 1 && sum.bias.isZero(0) &&
                       sum.terms.begin()->second.step.kind() == StepKind::identity;
  if (step.kind() != StepKind::identity) {
    if (is_whole ? !is_bare : !std::ranges::all_of(sum.terms, has_sparse_step)) {
      sum = sum_of(built(x));
    }
    for (auto& [place, term] : sum.terms) {
      term.step = is_whole ? step : rewrite::combined(step, {&term.step, 1}, rounded);
    }
    sum.bias =
        is_bare || is_whole ? Vector::Zero(step.rows()) : rewrite::applied(step, sum.bias, rounded);
  }
  for (Index row = 0; row < bias.size(); ++row) {
    sum.bias[row] = rewrite::exact_sum(sum.bias[row], bias[row], rounded);
  }
  return held(std::move(sum));
}

Steps::Value Steps::add(Value left, Value right) {
  if (!merges_) {
    return builder.add(left, right);
  }
  Sum sum = sum_of(left);
  const Sum other = sum_of(right);
  for (const auto& [place, term] : other.terms) {
    if (const auto [found, is_new] = sum.terms.emplace(place, term); !is_new) {
      LinearOperator& step = found->second.step;
      step = rewrite::summed(step, term.step, rounded);
    }
  }
  return apply(held(std::move(sum)), LinearOperator::identity(other.bias.size()), other.bias);
}

Steps::Value Steps::term_node(const GraphTerm& term, const Vector& bias) {
  const auto& [source, step] = term;
  if (!is_sparse(step)) {
    return builder.apply({source}, step, bias);
  }
  const bool is_identity = step.kind() == StepKind::identity;
  const Index entries = is_identity ? step.rows() : step.sparse_rows().entry_count();
  if (as_matrices_ && 4 * entries > step.rows() * step.cols()) {
    return builder.dense({source}, dense_matrix(step), bias);
  }
  if (is_identity || (entries == step.cols() &&
                      have_same_entries(step, LinearOperator::diagonal(Vector::Ones(entries))))) {
    return bias.isZero(0) ? Value{source}
                          : builder.apply({source}, LinearOperator::identity(entries), bias);
  }
  for (auto [made, end] = made_.equal_range(source); made != end; ++made) {
    if (have_same_entries(made->second.step, step) && made->second.bias == bias) {
      return made->second.value;
    }
  }
  const Value value = builder.apply({source}, step, bias);
  made_.emplace(source, Made{step, bias, {}, value});
  return value;
}

Steps::Value Steps::built(Value x) {
  if (x.node >= 0) {
    return x;
  }
  const Sum sum = sum_of(x);
  std::vector<Index> nodes;
  for (const auto& [place, term] : sum.terms) {
    nodes.push_back(term_node(term, nodes.empty() ? sum.bias : Vector::Zero(size(x))).node);
  }
  const auto [total, is_new] = totals_.emplace(nodes, Value{nodes[0]});
  for (size_t k = 1; is_new && k < nodes.size(); ++k) {
    total->second = builder.add(total->second, {nodes[k]});
  }
  return total->second;
}

Steps::Value Steps::activate(Value x, std::vector<Activation> activations) {
  x = built(x);
  for (auto [made, end] = made_.equal_range(x.node); made != end; ++made) {
    if (made->second.activations == activations) {
      return made->second.value;
    }
  }
  const Value value = builder.activate(x, activations);
  if (merges_) {
    made_.emplace(x.node, Made{LinearOperator::identity(1), {}, std::move(activations), value});
  }
  return value;
}

}  // namespace kinkbound::io::shaped
