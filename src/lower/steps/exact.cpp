#include "lower/steps/exact.hpp"

#include <cmath>

#include "base/require.hpp"

namespace kinkbound::io::shaped {
namespace {

/// Each is a case of the next. A selection has at most one entry a row, which is 1 or -1. In a
/// scaling that entry may be any number.
enum class StepForm : std::uint8_t { identity, selection, scaling, other };

StepForm form_of(const LinearMap& map) {
  if (map.step.kind() == LinearOperator::Kind::identity) {
    return StepForm::identity;
  }
  StepForm form = map.step.rows() == map.step.cols() ? StepForm::identity : StepForm::selection;
  for (Index row = 0; row < map.step.rows() && form != StepForm::other; ++row) {
    Index count = 0;
    map.for_each_term(row, [&](Index column, double value) {
      ++count;
      if (column != row || value != 1) {
        form = std::max(form, std::abs(value) == 1 ? StepForm::selection : StepForm::scaling);
      }
    });
    form = count == 1 ? form : std::max(form, count == 0 ? StepForm::selection : StepForm::other);
  }
  return form;
}

/// Whether multiplying a sparse step into the sum only moves numbers, or changes their signs.
bool only_moves(StepForm form, const HeldSum& sum) {
  return form <= StepForm::selection ||
         (sum.terms.size() == 1 && sum.bias.isZero(0) &&
          form_of(sum.terms.begin()->second.step) <=
              (form == StepForm::scaling ? StepForm::selection : StepForm::identity));
}

/// Without its zeros. Empty if it has nothing else.
std::optional<LinearOperator> stored_step(const LinearMap& map) {
  if (form_of(map) == StepForm::identity) {
    return LinearOperator::identity(map.step.rows());
  }
  SparseRows<double> rows;
  rows.reset(map.step.cols());
  for (Index row = 0; row < map.step.rows(); ++row) {
    map.for_each_term(row, [&](Index column, double value) { rows.add(column, value); });
    rows.end_row();
  }
  return rows.entry_count() == 0
             ? std::nullopt
             : std::optional(sparse_or_dense(LinearOperator::sparse(std::move(rows))));
}

}  // namespace

GraphBuilder::Value ExactSteps::made_from(const Value& x, GraphBuilder::Value node) {
  if (!follows_units(x)) {
    affine_nodes_.insert(node.node);
  }
  return node;
}

Steps::Value ExactSteps::apply(const Value& x, const LinearMap& map, const Vector& bias) {
  if (!holds_back) {
    return Steps::apply(x, map, bias);
  }
  HeldSum sum = sum_of(x);
  const bool is_empty = sum.size == 0 || map.step.rows() == 0;
  if (!is_empty && !is_sparse(map.step)) {
    rounded |= map.rounded;
    return made_from(x, builder.apply(built(x), convolution_or_dense(map.step), bias));
  }
  if (!is_empty && !only_moves(form_of(map), sum)) {
    sum = sum_of(built(x));
  }
  return Value(mapped(map, sum, large_products) + HeldSum{map.step.rows(), {}, bias});
}

Steps::Value ExactSteps::add(const Value& left, const Value& right) {
  if (!holds_back) {
    return Steps::add(left, right);
  }
  HeldSum sum = sum_of(left) + sum_of(right);
  if (!sum.rounded || sum.size == 0) {
    return Value(std::move(sum));
  }
  const auto as_node = [&](const Value& x) {
    return sum_of(x.held && x.held->terms.empty() ? x : Value(built(x)));
  };
  // Certificates name the nodes in this order.
  const HeldSum second = as_node(right);
  return Value(as_node(left) + second);
}

GraphBuilder::Value ExactSteps::built(const Value& x) {
  if (!x.held) {
    return {x.node};
  }
  require(size(x) > 0, "it acts on a tensor with no elements");
  rounded |= x.held->rounded;
  Vector bias = x.held->bias.isZero(0) ? Vector() : x.held->bias;
  std::optional<GraphBuilder::Value> sum;
  for (const auto& [source, term] : x.held->terms) {
    if (const std::optional<LinearOperator> step = stored_step(term.step)) {
      GraphBuilder::Value value{source};
      if (bias.size() > 0 || step->kind() != LinearOperator::Kind::identity) {
        value = builder.apply(value, *step, std::exchange(bias, Vector()));
      }
      sum = sum ? builder.add(*sum, value) : value;
    }
  }
  if (!sum) {
    const std::vector<Index> nothing(size(x), -1);
    const GraphBuilder::Value input = GraphBuilder::input();
    sum = builder.apply(input, LinearOperator::gather(nothing, size(input)), std::move(bias));
  }
  return made_from(x, *sum);
}

GraphBuilder::Value ExactSteps::shared(const Value& x) {
  const HeldSum sum = sum_of(x);
  if (sum.terms.size() != 1 || !sum.bias.isZero(0) ||
      form_of(sum.terms.begin()->second.step) != StepForm::selection) {
    return built(x);
  }
  const LinearMap selection = sum.terms.begin()->second.step;
  std::vector<std::pair<Index, double>> entries(sum.size);
  for (Index row = 0; row < sum.size; ++row) {
    selection.for_each_term(row, [&](Index column, double sign) { entries[row] = {column, sign}; });
  }
  const auto [place, is_new] =
      selections_.try_emplace({sum.terms.begin()->first, std::move(entries)});
  if (is_new) {
    place->second = built(x);
  }
  return place->second;
}

ExactSteps::Comparison ExactSteps::compared(const Value& left, const Value& right) {
  Value first = shared(left);
  Value second = shared(right);
  if (excesses_.contains({second.node, first.node})) {
    std::swap(first, second);
  }
  const std::pair key(first.node, second.node);
  if (!excesses_.contains(key)) {
    const LinearOperator negation = LinearOperator::diagonal(Vector::Constant(size(second), -1));
    excesses_[key] = activate(add(first, apply(second, negation, {})), {Activation()});
  }
  return {first, second, excesses_[key]};
}

}  // namespace kinkbound::io::shaped
