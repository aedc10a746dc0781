#include "base/spectral_estimate.hpp"

#include <gtest/gtest.h>

#include "base/random.hpp"

namespace kinkbound {
namespace {

/// A diagonal between two reflections, so that its singular values are known.
struct Reflected {
  Vector values;
  Vector left;
  Vector right;

  Reflected(Vector singular_values, Random& random)
      : values(std::move(singular_values)), left(values.size()), right(values.size()) {
    random.fill_normal(left);
    random.fill_normal(right);
    left.normalize();
    right.normalize();
  }

  Vector operator()(const Vector& vector, bool transposed) const {
    const Vector& first = transposed ? left : right;
    const Vector& last = transposed ? right : left;
    const Vector middle = values.cwiseProduct(vector - 2 * first.dot(vector) * first);
    return middle - 2 * last.dot(middle) * last;
  }
};

Vector random_direction(Index size, Random& random) {
  Vector direction(size);
  random.fill_normal(direction);
  return direction.normalized();
}

TEST(SpectralEstimate, FindsTheLargestSingularValueAndItsVectorAtAnyScale) {
  Random random(11);
  for (int trial = 0; trial < 300; ++trial) {
    SCOPED_TRACE(trial);
    Vector values(1 + random.below(40));
    for (double& value : values) {
      // Repeated values, a low rank and a full spread, in turn.
      value = trial % 3 == 0   ? static_cast<double>(1 + random.below(3))
              : trial % 3 == 1 ? std::pow(random.uniform(), 30)
                               : random.uniform();
    }
    values /= values.maxCoeff();
    const double scale = std::ldexp(1.0, static_cast<int>(random.below(1601)) - 800);
    const Reflected map(values * scale, random);
    const auto [norm, direction] =
        estimate_spectral_norm(map, random_direction(values.size(), random), {1e-14, 400, 0, true});
    EXPECT_NEAR(norm / scale, 1, 1e-10);
    EXPECT_NEAR(direction.norm(), 1, 1e-12);
    EXPECT_NEAR((map(direction, false) / scale).norm(), 1, 1e-9);
  }
}

TEST(SpectralEstimate, GivesUpEarlyOnlyUnderItsFloor) {
  Random random(12);
  const Reflected map(Vector::LinSpaced(200, 0, 1), random);
  const Vector start = random_direction(200, random);
  const auto search = [&](double floor) {
    int products = 0;
    const auto counted = [&](const Vector& vector, bool transposed) {
      ++products;
      return map(vector, transposed);
    };
    const double norm = estimate_spectral_norm(counted, start, {1e-12, 400, floor}).norm;
    return std::pair(norm, products);
  };
  EXPECT_EQ(search(0.999), search(0));
  EXPECT_NEAR(search(0).first, 1, 1e-9);
  EXPECT_LT(search(2).second, search(0).second);
  EXPECT_LE(search(2).first, 1);
}

TEST(SpectralEstimate, IsZeroForTheZeroMap) {
  Random random(13);
  const Vector start = random_direction(3, random);
  const auto [norm, direction] =
      estimate_spectral_norm(Reflected(Vector::Zero(3), random), start, {1e-9, 10, 0, true});
  EXPECT_EQ(norm, 0);
  EXPECT_LT((direction - start).norm(), 1e-15);
}

}  // namespace
}  // namespace kinkbound
