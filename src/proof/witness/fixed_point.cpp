#include "proof/witness/fixed_point.hpp"

#include <atomic>

#include "base/interrupt.hpp"
#include "base/parallel.hpp"
#include "kinkbound/error.hpp"
#include "proof/activations/smooth.hpp"
#include "proof/arithmetic/big_float.hpp"
#include "proof/arithmetic/rounding.hpp"
#include "proof/couplings/exact.hpp"
#include "proof/graph/problem.hpp"
#include "proof/witness/integer_product.hpp"

namespace kinkbound::proof {
namespace {

/// One node's values at both points, entry by entry: integers * 2^exponent, each within `radius`.
struct FixedValues {
  ScaledIntegers numbers;
  Rational radius;
};

/// At least the largest absolute row sum.
Rational largest_row_sum(const LinearOperator& step) {
  // Small enough that no sum of finite weights overflows.
  constexpr int kShift = 40;
  Vector sums = Vector::Zero(step.rows());
  step.add_absolute(sums, Vector::Constant(step.cols(), std::ldexp(1.0, -kShift)));
  return scaled(largest_entry(sums) * (1 + chain_error(step.longest_row())) + 1e-300, kShift);
}

/// For a general node it is a guess, and serves only to share out the bits.
double steepest_of(const GraphNode& node) {
  return node.rule.is_general() ? 256 : steepest_slope(node);
}

long bit_length(const Rational& value) {
  return static_cast<long>(mpz_sizeinbase(value.get_num_mpz_t(), 2)) -
         static_cast<long>(mpz_sizeinbase(value.get_den_mpz_t(), 2)) + 1;
}

/// Keeps a radius short.
Rational rounded_up(const Rational& radius) {
  const long exponent = bit_length(radius);
  return scaled(round_up(scaled(radius, -exponent)), exponent);
}

/// Sets `integer` to value * 2^-exponent, rounded down. False if that dropped a bit.
bool set_floor(mpz_class& integer, const Rational& value, long exponent) {
  const Rational shifted = scaled(value, -exponent);
  mpz_fdiv_q(integer.get_mpz_t(), shifted.get_num_mpz_t(), shifted.get_den_mpz_t());
  return shifted.get_den() == 1;
}

class FixedPointPass {
 public:
  FixedPointPass(const std::vector<GraphNode>& nodes, int bits)
      : nodes_(nodes), gains_(nodes.size()), values_(nodes.size()) {
    // How much the output can move with a node's values decides how many bits they get.
    std::vector<Rational> influence(nodes.size());
    influence.back() = static_cast<double>(8 * nodes.size());
    for (Index index = std::ssize(nodes) - 1; index >= 0; --index) {
      const Rational before = rounded_up(influence[index] * larger(steepest_of(nodes[index]), 1.0));
      values_[index].numbers.exponent = -bits - bit_length(before);
      for (const auto& [source, step] : nodes[index].terms) {
        gains_[index].push_back(largest_row_sum(step));
        influence[source] += before * gains_[index].back();
      }
    }
  }

  FixedValues run(const ExactPoint& x, const ExactPoint& y) {
    FixedValues& input = values_[0];
    input.numbers.integers.resize(2 * x.base.size());
    bool exact = true;
    for (Index k = 0; k < 2 * x.base.size(); ++k) {
      interruption_point();
      const Rational coordinate = (k % 2 == 0 ? x : y).coordinate(k / 2);
      exact = set_floor(input.numbers.integers[k], coordinate, input.numbers.exponent) && exact;
    }
    input.radius = scaled(exact ? 0 : 1, input.numbers.exponent);
    const std::vector<Index> readers = last_readers(nodes_);
    for (Index index = 1; index < std::ssize(nodes_); ++index) {
      add_terms(index);
      if (nodes_[index].rule.is_general()) {
        pass_general(nodes_[index], values_[index]);
      } else if (nodes_[index].has_units()) {
        activate(nodes_[index], values_[index]);
      }
      for (const GraphTerm& term : nodes_[index].terms) {
        if (readers[term.source] == index) {
          values_[term.source].numbers.integers = {};
        }
      }
    }
    return std::move(values_.back());
  }

 private:
  void add_terms(Index index) {
    const GraphNode& node = nodes_[index];
    auto& [numbers, radius] = values_[index];
    numbers.integers.resize(2 * node.size());
    bool exact = true;
    for (Index j = 0; j < node.size(); ++j) {
      interruption_point();
      if (j > 0 && node.bias[j] == node.bias[j - 1]) {
        numbers.integers[2 * j] = numbers.integers[2 * j - 1];
      } else {
        exact = set_floor(numbers.integers[2 * j], node.bias[j], numbers.exponent) && exact;
      }
      numbers.integers[2 * j + 1] = numbers.integers[2 * j];
    }
    int roundings = exact ? 0 : 1;
    for (size_t t = 0; t < node.terms.size(); ++t) {
      const FixedValues& given = values_[node.terms[t].source];
      roundings +=
          add_rounded_down(numbers, integer_product(node.terms[t].step, given.numbers, 2)) ? 0 : 1;
      radius += gains_[index][t] * given.radius;
    }
    radius = rounded_up(radius + scaled(roundings, numbers.exponent));
  }

  void pass_general(const GraphNode& node, FixedValues& values) const {
    auto& integers = values.numbers.integers;
    std::vector<mpz_class> entries(node.size());
    Rational widest;
    for (const Index point : {0, 1}) {
      const auto exchange = [&] {
        for (Index j = 0; j < node.size(); ++j) {
          swap(entries[j], integers[2 * j + point]);
        }
      };
      exchange();
      const auto radius = pass_general_node(node, entries, values.numbers.exponent, values.radius);
      if (!radius) {
        throw CertificateRejected(node_title(nodes_, node) + " has no finite value at a point");
      }
      exchange();
      widest = larger(widest, *radius);
    }
    values.radius = rounded_up(widest);
  }

  static void activate(const GraphNode& node, FixedValues& values) {
    const Activation relu;
    const long exponent = values.numbers.exponent;
    const auto bits = static_cast<int>(larger(-exponent, 0L));
    std::atomic<bool> exact = true;
    const double work = static_cast<double>(node.size()) * (node.activation(0) == relu ? 20 : 2e4);
    parallel_ranges(2 * node.size(), work, [&](Index begin, Index end) {
      for (Index k = begin; k < end; ++k) {
        const Activation& activation = node.activation(k / 2);
        mpz_class& integer = values.numbers.integers[k];
        if (activation == relu) {
          integer *= sgn(integer) > 0 ? 1 : 0;
        } else if (activation.is_piecewise_linear()) {
          const Rational value = exact_value(activation, scaled(integer, exponent));
          if (!set_floor(integer, value, exponent)) {
            exact = false;
          }
        } else {
          set_floor(integer, smooth_value(activation, scaled(integer, exponent), bits), exponent);
          exact = false;
        }
      }
      // MPFR keeps constants for each thread, and would leak them when the thread ends.
      mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
    });
    values.radius = values.radius * steepest_of(node) + scaled(exact ? 0 : 2, exponent);
  }

  const std::vector<GraphNode>& nodes_;
  /// For each term of each node, its largest absolute row sum.
  std::vector<std::vector<Rational>> gains_;
  std::vector<FixedValues> values_;
};

}  // namespace

std::vector<Enclosure> enclose_change(const Graph& graph, const ExactPoint& x, const ExactPoint& y,
                                      int bits) {
  const auto [numbers, radius] = FixedPointPass(graph.nodes(), bits).run(x, y);
  std::vector<Enclosure> change;
  for (Index k = 0; k < graph.outputs(); ++k) {
    const mpz_class difference = numbers.integers[2 * k] - numbers.integers[2 * k + 1];
    change.push_back({scaled(difference, numbers.exponent), 2 * radius});
  }
  return change;
}

}  // namespace kinkbound::proof
