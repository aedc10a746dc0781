#include "base/spectral_estimate.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

namespace kinkbound {
namespace {

double length_at_any_scale(const Vector& vector) {
  const double plain = vector.norm();
  if ((plain > 1e-140 && plain < 1e140) || vector.size() == 0) {
    return plain;
  }
  const double largest = vector.cwiseAbs().maxCoeff();
  return largest > 0 ? largest * (vector / largest).norm() : largest;
}

// Laguerre's method on the characteristic polynomial, which from above falls to the largest root.
double largest_eigenvalue(const std::vector<double>& lengths, double ceiling) {
  constexpr int kMostSteps = 30;
  const auto degree = static_cast<double>(lengths.size() + 1);
  const double scale = std::ranges::max(lengths);
  double root = ceiling / scale;
  for (int step = 0; step < kMostSteps; ++step) {
    // The polynomial of each leading block, with its first two derivatives.
    std::array<double, 3> before{1, 0, 0};
    std::array<double, 3> now{root, 1, 0};
    for (const double length : lengths) {
      const double square = (length / scale) * (length / scale);
      before = std::exchange(
          now, {root * now[0] - square * before[0], now[0] + root * now[1] - square * before[1],
                2 * now[1] + root * now[2] - square * before[2]});
    }
    const double first = now[1] / now[0];
    const double spread = (degree - 1) * first * first - degree * now[2] / now[0];
    const double fall = degree / (first + std::sqrt(std::max((degree - 1) * spread, 0.0)));
    if (!(now[0] > 0 && fall > 0x1p-52 * root)) {
      break;
    }
    root -= fall;
  }
  return root * scale;
}

// The eigenvector follows from the pivots of eigenvalue * I - T, taken from its last row up. Its
// entries at even places weigh the vectors on the start's side.
Vector ritz_vector(const std::vector<double>& lengths, double eigenvalue,
                   const std::vector<Vector>& basis) {
  std::vector<double> ratios(lengths.size());
  double pivot = eigenvalue;
  for (size_t k = lengths.size(); k-- > 0;) {
    ratios[k] = lengths[k] / pivot;
    pivot = std::max(eigenvalue - lengths[k] * ratios[k], 0x1p-52 * eigenvalue);
  }
  Vector sum = basis[0];
  double weight = 1;
  for (size_t k = 1; k < basis.size(); ++k) {
    weight *= ratios[2 * k - 2] * ratios[2 * k - 1];
    sum += weight * basis[k];
  }
  const double length = length_at_any_scale(sum);
  return std::isfinite(length) && length > 0 ? Vector(sum / length) : basis[0];
}

// The residual is about the root of the last gain.
bool clearly_under(double floor, double norm, double gain, size_t products) {
  return products >= 6 && gain < 2.5e-5 && norm * (1 + 4 * std::sqrt(gain)) < floor;
}

}  // namespace

SpectralEstimate estimate_spectral_norm(const LinearMap& map, Vector start,
                                        const SpectralSearch& search) {
  std::vector<Vector> basis;
  std::vector<double> lengths;
  Vector current = std::move(start);
  Vector previous;
  double norm = 0;
  for (bool settled = false;;) {
    const bool transposed = lengths.size() % 2 == 1;
    if (search.wants_direction && !transposed) {
      basis.push_back(current);
    }
    if (settled || std::ssize(lengths) == search.most_products) {
      break;
    }
    Vector next = map(current, transposed);
    if (!lengths.empty()) {
      next -= lengths.back() * previous;
    }
    const double length = length_at_any_scale(next);
    if (!std::isfinite(length)) {
      return {length, basis.empty() ? Vector() : basis[0]};
    }
    if (length <= 1e-12 * norm) {
      break;
    }
    lengths.push_back(length);
    const double before = std::exchange(norm, largest_eigenvalue(lengths, norm + length));
    const double gain = norm / before - 1;
    settled = gain <= search.tolerance || clearly_under(search.floor, norm, gain, lengths.size());
    next /= length;
    previous = std::exchange(current, std::move(next));
  }
  return {norm, search.wants_direction ? ritz_vector(lengths, norm, basis) : Vector()};
}

}  // namespace kinkbound
