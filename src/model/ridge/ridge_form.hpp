// The canonical form as proofs and solvers use it. On the domain, the Jacobian of the chosen
// outputs with respect to the free inputs is
//
//     2^exponent * (skip + sum_j slope_j(<rows_j, x>) * outputs_j * rows_j').
//
// Rows and thresholds are exact: a row is a stored row times a power of two. Each entry of
// `outputs`, `skip` and `slopes` is within 2^-52 of its true value relatively, or 2^-1000
// absolutely.
//
// Certificates of format 1 refer to ridges by number and to bounds in units of 2^exponent, so none
// of the following may change.
//
// Order. Piecewise-linear directions come first, in the order of their first units. A direction's
// ridges are in the lexicographic order of their output vectors, each divided by its first nonzero
// entry. Smooth ridges follow, in groups of parallel rows that are in the order of their first
// units. Within a group they are sorted by the row's first nonzero entry, the bias, the activation
// (tanh, sigmoid, gelu, gelu_tanh, silu, softplus, elu, softsign) and ELU's alpha.
//
// Rows. A ridge's row is that of its first unit, or of its direction's, divided by 2^e.
//
// Scale. Let size(v) be the largest bits(numerator) - bits(denominator) + 1 of the nonzero entries
// of v, in lowest terms. The exponent is the largest of these, or 0 if there is none: the size of a
// nonzero skip term; e + size(output weights) for a smooth ridge; and e + size(output vector) +
// size(slopes) for any other. There the output vector has 1 as its first nonzero entry, and slopes
// are with respect to the unscaled row. If a direction has one unit and several outputs are chosen,
// the output vector is instead that unit's output weights.
#pragma once

#include <optional>
#include <vector>

#include "kinkbound/network.hpp"
#include "kinkbound/question.hpp"
#include "model/exact.hpp"
#include "model/sparse_rows.hpp"

namespace kinkbound {

/// The slope of one ridge as a function of z = <row, x>.
struct Ridge {
  /// Where the slope jumps, increasing, all strictly inside the range of z on the domain.
  std::vector<Rounded> thresholds;
  /// The slope before, between and after the thresholds, at most 1 in size. Empty if smooth.
  std::vector<double> slopes;
  /// If set, the slope is smooth->slope(gain * z + bias).
  std::optional<Activation> smooth;
  double gain = 1;
  Rounded bias;
};

struct RidgeForm {
  /// The network's inputs that the domain lets vary. `domain` and the columns below cover only
  /// these; a sphere keeps its kind.
  std::vector<Index> free_inputs;
  Domain domain;
  Matrix rows;     ///< ridges x free inputs; the largest entry of each row is in [1, 2) in size
  Matrix outputs;  ///< ridges x chosen outputs
  Matrix skip;     ///< chosen outputs x free inputs, or empty
  /// `rows` again, if nearly all their entries are 0.
  std::optional<SparseRows<double>> sparse_rows;
  std::vector<Ridge> ridges;
  /// Chosen so that no entry of `outputs` or `skip` exceeds 2 in size, and the largest is near it.
  int exponent = 0;
  /// Distinct kink hyperplanes. None if a smooth ridge is left.
  std::optional<Index> kinks;

  [[nodiscard]] Index size() const { return rows.rows(); }
  [[nodiscard]] Index input_count() const { return rows.cols(); }
  [[nodiscard]] Index output_count() const { return outputs.cols(); }
};

/// `network` and `question` must have passed `checked_question`.
RidgeForm ridge_form(const Network& network, const Question& question);

}  // namespace kinkbound
