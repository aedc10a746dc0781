#include "certify/projection.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/simd.hpp"

namespace kinkbound {
namespace {

using Quad [[gnu::vector_size(32), gnu::aligned(8), gnu::may_alias]] = double;

/// A normal with less than this squared distance from the active span counts as in it.
constexpr double kDependent = 1e-22;
constexpr double kNoise = 1e-11;

const Quad* quads(const double* values) { return reinterpret_cast<const Quad*>(values); }
Quad* quads(double* values) { return reinterpret_cast<Quad*>(values); }

[[gnu::always_inline]] inline double quad_dot(const double* a, const double* b, Index size) {
  Quad sum = {};
  for (Index k = 0; k < size / 4; ++k) {
    sum += quads(a)[k] * quads(b)[k];
  }
  return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

[[gnu::always_inline]] inline void quad_add(double* to, double factor, const double* from,
                                            Index size) {
  for (Index k = 0; k < size / 4; ++k) {
    quads(to)[k] += factor * quads(from)[k];
  }
}

// Takes the span of `basis` out of `rest`, and returns the squared length of what is left. A second
// pass repairs the orthogonality that cancellation spoils.
KINKBOUND_VECTORISED double split_off(const double* basis, Index count, Index size, double* rest,
                                      double* coordinates, double* scratch) {
  std::fill_n(coordinates, count, 0.0);
  double square = 1;
  for (int pass = 0; pass < 2; ++pass) {
    for (Index k = 0; k < count; ++k) {
      scratch[k] = quad_dot(basis + k * size, rest, size);
      coordinates[k] += scratch[k];
    }
    for (Index part = 0; part < size / 4; ++part) {
      Quad sum = quads(rest)[part];
      for (Index k = 0; k < count; ++k) {
        sum -= scratch[k] * quads(basis + k * size)[part];
      }
      quads(rest)[part] = sum;
    }
    square = quad_dot(rest, rest, size);
    if (square > 1e-3 || square < kDependent) {
      break;
    }
  }
  return square;
}

KINKBOUND_VECTORISED void rotate_rows(double* one, double* other, Index size, double cosine,
                                      double sine) {
  for (Index k = 0; k < size / 4; ++k) {
    const Quad first = quads(one)[k];
    quads(one)[k] = cosine * first + sine * quads(other)[k];
    quads(other)[k] = cosine * quads(other)[k] - sine * first;
  }
}

}  // namespace

KINKBOUND_VECTORISED double padded_dot(const double* a, const double* b, Index size) {
  return quad_dot(a, b, size);
}

void Projection::reset(std::span<const double> origin) {
  point_.assign(origin.begin(), origin.end());
  active_.clear();
  basis_.clear();
  triangle_.clear();
}

// Without column `position` the triangle has one entry under the diagonal in each later column.
void Projection::deactivate(Index position) {
  const Index count = std::ssize(active_);
  for (Index k = position; k + 1 < count; ++k) {
    const double* next = column(k + 1);
    const double length = std::sqrt(next[k] * next[k] + next[k + 1] * next[k + 1]);
    const double cosine = next[k] / length;
    const double sine = next[k + 1] / length;
    for (Index later = k + 1; later < count; ++later) {
      double* entries = column(later) + k;
      const double first = entries[0];
      entries[0] = cosine * first + sine * entries[1];
      entries[1] = cosine * entries[1] - sine * first;
    }
    rotate_rows(basis(k), basis(k + 1), std::ssize(point_), cosine, sine);
    std::copy_n(next, k + 1, column(k));
  }
  active_.erase(active_.begin() + position);
  basis_.resize(basis_.size() - point_.size());
  triangle_.resize(triangle_.size() - count);
}

double Projection::back_substitute(double* rates) {
  double largest = 0;
  for (Index k = std::ssize(active_) - 1; k >= 0; --k) {
    const double* entries = column(k);
    const double rate = rates[k] /= entries[k];
    largest = std::max(largest, std::abs(rate));
    for (Index i = 0; i < k; ++i) {
      rates[i] -= rate * entries[i];
    }
  }
  return largest;
}

void Projection::record_conflict(const double* rates, double noise, std::int32_t name) {
  for (size_t k = 0; k < active_.size(); ++k) {
    active_[k].multiplier = -rates[k] > noise ? -rates[k] : 0;
  }
  active_.push_back({name, 1});
}

void Projection::release(std::int32_t name, std::span<const double> origin) {
  const Index size = std::ssize(point_);
  std::vector<double> rates;
  auto leaving = std::ranges::find(active_, name, &Active::name);
  while (leaving != active_.end()) {
    deactivate(leaving - active_.begin());
    // The others stay on their planes, so the point keeps its step along their span.
    quad_add(point_.data(), -1, origin.data(), size);
    rates.resize(active_.size());
    for (Index k = 0; k < std::ssize(rates); ++k) {
      rates[k] = padded_dot(basis(k), point_.data(), size);
    }
    point_.assign(origin.begin(), origin.end());
    for (Index k = 0; k < std::ssize(rates); ++k) {
      quad_add(point_.data(), rates[k], basis(k), size);
    }
    back_substitute(rates.data());
    for (size_t k = 0; k < rates.size(); ++k) {
      active_[k].multiplier = rates[k];
    }
    leaving = std::ranges::min_element(active_, {}, &Active::multiplier);
    leaving = leaving != active_.end() && leaving->multiplier < 0 ? leaving : active_.end();
  }
}

bool Projection::enforce(const double* normal, double bound, std::int32_t name) {
  const Index size = std::ssize(point_);
  thread_local std::vector<double> storage;
  storage.resize(3 * size + 2);
  double* const rest = storage.data();
  double* const coordinates = rest + size;
  double* const rates = coordinates + size + 1;
  double multiplier = 0;
  while (true) {
    const Index count = std::ssize(active_);
    std::copy_n(normal, size, rest);
    const double square = split_off(basis_.data(), count, size, rest, coordinates, rates);
    std::copy_n(coordinates, count, rates);
    const double largest_rate = back_substitute(rates);
    Index blocking = -1;
    double length = std::numeric_limits<double>::infinity();
    for (Index k = 0; k < count; ++k) {
      if (rates[k] > kNoise * largest_rate && active_[k].multiplier < length * rates[k]) {
        length = active_[k].multiplier / rates[k];
        blocking = k;
      }
    }
    const bool independent = square > kDependent && count < size;
    if (!independent && blocking < 0) {
      record_conflict(rates, kNoise * largest_rate, name);
      return false;
    }
    if (independent) {
      const double needed = (bound - quad_dot(normal, point_.data(), size)) / square;
      if (!(needed > length)) {
        length = needed;
        blocking = -1;
      }
      quad_add(point_.data(), length, rest, size);
    }
    multiplier += length;
    for (Index k = 0; k < count; ++k) {
      active_[k].multiplier -= length * rates[k];
    }
    if (blocking >= 0) {
      deactivate(blocking);
      continue;
    }
    const double norm = std::sqrt(square);
    basis_.resize(basis_.size() + size);
    quad_add(basis(count), 1 / norm, rest, size);
    coordinates[count] = norm;
    triangle_.insert(triangle_.end(), coordinates, coordinates + count + 1);
    active_.push_back({name, multiplier});
    return true;
  }
}

}  // namespace kinkbound
