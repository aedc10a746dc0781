#include "certify/norm_product.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "certify/witness/vectors.hpp"
#include "proof/smooth.hpp"

namespace kinkbound {
namespace {

/// The largest singular value of the bidiagonal matrix with these entries, in zigzag order.
double bidiagonal_norm(const std::vector<double>& entries) {
  const double scale = std::ranges::max(entries);
  double low = 0;
  double high = 2;
  for (int step = 0; step < 40 && scale > 0; ++step) {
    const double middle = (low + high) / 2;
    double pivot = middle;
    for (size_t k = 0; k < entries.size() && pivot > 0; ++k) {
      pivot = middle - (entries[k] / scale) * (entries[k] / scale) / pivot;
    }
    (pivot > 0 ? high : low) = middle;
  }
  return high * scale;
}

// Golub and Kahan's bidiagonalisation, until the estimate stands still.
template <typename Rows>
double spectral_norm(const Rows& matrix) {
  constexpr size_t kMostProducts = 60;
  Vector current(matrix.cols());
  Random(0).fill_normal(current);
  current.normalize();
  Vector previous = Vector::Zero(matrix.rows());
  std::vector<double> entries;
  double norm = 0;
  while (entries.size() < kMostProducts) {
    Vector next = entries.size() % 2 == 0 ? witness::times(matrix, current)
                                          : witness::combine(matrix, current);
    next -= (entries.empty() ? 0 : entries.back()) * previous;
    entries.push_back(witness::length(next));
    const double before = std::exchange(norm, bidiagonal_norm(entries));
    if (!(norm > before * (1 + 1e-5) && entries.back() > 1e-12 * norm)) {
      break;
    }
    previous = std::exchange(current, next / entries.back());
  }
  return norm;
}

double operator_norm(const Matrix& matrix, Norm norm) {
  if (matrix.size() == 0) {
    return 0;
  }
  if (norm == Norm::l2) {
    const auto sparse = sparse_if_faster(matrix);
    return sparse ? spectral_norm(*sparse) : spectral_norm(matrix);
  }
  return norm == Norm::linf ? matrix.cwiseAbs().rowwise().sum().maxCoeff()
                            : matrix.cwiseAbs().colwise().sum().maxCoeff();
}

double chosen_norm(const Matrix& matrix, const Question& question) {
  if (matrix.size() > 0 && question.margin) {
    return operator_norm(matrix.row(question.margin->first) - matrix.row(question.margin->second),
                         question.norm);
  }
  if (matrix.size() > 0 && question.output) {
    return operator_norm(matrix.row(*question.output), question.norm);
  }
  return operator_norm(matrix, question.norm);
}

}  // namespace

double norm_product(const Network& network, const Question& question) {
  double slope = 0;
  for (const Activation& activation : network.activations) {
    slope = std::max(slope, proof::steepest_slope(activation));
  }
  const double product = operator_norm(network.hidden_weight, question.norm) * slope *
                             chosen_norm(network.output_weight, question) +
                         chosen_norm(network.skip, question);
  return std::isfinite(product) ? product : std::numeric_limits<double>::max();
}

}  // namespace kinkbound
