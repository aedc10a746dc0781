#include "proof/paper/flow_bound.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "base/arithmetic_mode.hpp"
#include "base/simd.hpp"
#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {
namespace {

KINKBOUND_VECTORISED double squared_difference(const double* a, const double* b, Index size) {
  constexpr Index kLanes = 16;
  double sum = 0;
  Index i = 0;
  if (size >= kLanes) {
    double lanes[kLanes] = {};
    for (; i + kLanes <= size; i += kLanes) {
      for (Index lane = 0; lane < kLanes; ++lane) {
        lanes[lane] += (a[i + lane] - b[i + lane]) * (a[i + lane] - b[i + lane]);
      }
    }
    sum = std::accumulate(lanes, lanes + kLanes, 0.0);
  }
  for (; i < size; ++i) {
    sum += (a[i] - b[i]) * (a[i] - b[i]);
  }
  return sum;
}

std::vector<std::vector<Index>> equal_rows(const Matrix& inputs) {
  const auto less = [&](Index i, Index j) {
    const double* a = &inputs(i, 0);
    const double* b = &inputs(j, 0);
    return std::lexicographical_compare(a, a + inputs.cols(), b, b + inputs.cols());
  };
  std::vector<Index> order(inputs.rows());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), less);
  std::vector<std::vector<Index>> groups(inputs.rows());
  Index first = 0;
  for (Index i = 0; i < inputs.rows(); ++i) {
    first = i == 0 || less(first, order[i]) ? order[i] : first;
    groups[first].push_back(order[i]);
  }
  std::erase_if(groups, [](const auto& group) { return group.empty(); });
  return groups;
}

Rational rational_root_above(const Rational& square) {
  if (square == 0) {
    return 0;
  }
  const auto bits = [](const mpz_class& number) {
    return static_cast<long>(mpz_sizeinbase(number.get_mpz_t(), 2));
  };
  const long half = (bits(square.get_num()) - bits(square.get_den())) / 2;
  return scaled(Rational(above(std::sqrt(round_up(scaled(square, -2 * half))))), half);
}

}  // namespace

Length distance_between(const double* a, const double* b, Index size) {
  const double plain = squared_difference(a, b, size);
  if (plain > 1e-200 && plain < 1e200) {
    return {.value = std::sqrt(plain)};
  }
  double largest = 0;
  for (Index i = 0; i < size; ++i) {
    largest = larger(largest, std::abs(a[i] - b[i]));
  }
  if (largest == 0) {
    return {};
  }
  // What underflows here is 2^-500 of the largest term, far within the stated error.
  const bool overflow = std::isinf(largest);
  const int exponent = overflow ? std::numeric_limits<double>::max_exponent : std::ilogb(largest);
  double sum = 0;
  for (Index i = 0; i < size; ++i) {
    const double part = overflow ? std::ldexp(a[i] / 2 - b[i] / 2, 1 - exponent)
                                 : std::ldexp(a[i] - b[i], -exponent);
    sum += part * part;
  }
  return {.value = std::sqrt(sum), .exponent = exponent};
}

FlowChecker::FlowChecker(const Matrix& inputs, const Matrix& labels, double mse)
    : inputs_(inputs), labels_(labels) {
  require_default_arithmetic();
  groups_ = equal_rows(inputs);
  spare_error_ = Rational(mse) * labels.size();
  for (const std::vector<Index>& group : groups_) {
    if (group.size() > 1) {
      spare_error_ -= scatter(group);
    }
  }
}

Rational FlowChecker::scatter(const std::vector<Index>& group) const {
  const Index size = std::ssize(group);
  const std::vector<double> ones(size, 1);
  std::vector<double> values(size);
  Rational total;
  for (Index column = 0; column < labels_.cols(); ++column) {
    std::ranges::transform(group, values.begin(), [&](Index row) { return labels_(row, column); });
    if (std::ranges::count(values, values[0]) < size) {
      const Rational sum = exact_dot(values.data(), ones.data(), size);
      total += exact_dot(values.data(), values.data(), size) - sum * sum / size;
    }
  }
  return total;
}

double FlowChecker::floor(const Flow& flow) const {
  const Index outputs = labels_.cols();
  const Index count = std::ssize(flow.pairs);
  if (spare_error_ < 0 || count >= kMostFlowPairs || std::ssize(flow.amounts) != count * outputs) {
    throw std::logic_error("a flow that cannot be checked");
  }
  std::vector<double> outflow(groups_.size() * outputs);
  std::vector<double> amount(outputs);
  Rational cost;
  for (Index pair = 0; pair < count; ++pair) {
    const auto [from, to] = flow.pairs[pair];
    const Length length = distance_between(&inputs_(groups_.at(from)[0], 0),
                                           &inputs_(groups_.at(to)[0], 0), inputs_.cols());
    for (Index column = 0; column < outputs; ++column) {
      amount[column] = flow.amounts[pair * outputs + column];
      outflow[from * outputs + column] += amount[column];
      outflow[to * outputs + column] -= amount[column];
    }
    const double distance = above(length.value * (1 + chain_error(inputs_.cols())));
    cost += scaled(Rational(above(distance * norm_above(amount.data(), outputs))), length.exponent);
  }

  // A function has one value on a group, so the group's outflow is spread evenly over its rows.
  Rational gain;
  Rational squared_norm;
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    const double* net = &outflow[group * outputs];
    if (std::count(net, net + outputs, 0.0) == outputs) {
      continue;
    }
    Rational sum;
    for (const Index row : groups_[group]) {
      sum += exact_dot(net, &labels_(row, 0), outputs);
    }
    gain += sum / std::ssize(groups_[group]);
    squared_norm += exact_dot(net, net, outputs) / std::ssize(groups_[group]);
  }
  gain -= rational_root_above(squared_norm * spare_error_);
  return gain > 0 ? round_down(gain / cost) : 0;
}

}  // namespace kinkbound::proof
