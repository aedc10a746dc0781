#include "paper/law/good_events.hpp"

#include <algorithm>
#include <cmath>

#include "paper/law/scalar_search.hpp"
#include "paper/law/tails.hpp"

namespace kinkbound::law {
namespace {

constexpr double kDeepestCapSquared = 0.8;

void bound_caps(const ScalarLaw& law, double delta, GoodEvents& events) {
  const auto height_squared = [&](std::int64_t points) {
    const auto subset = static_cast<double>(points + 1);
    return chi_square_ratio((log_binomial(law.n, subset) - std::log(delta)) / law.d) / subset;
  };
  const auto shallow = [&](double height) { return events.omega / (2 * std::sqrt(1 - height)); };
  const auto deep = [&](std::int64_t points) {
    return std::sqrt(static_cast<double>(points) / law.n);
  };
  events.c0 = std::sqrt(1 - kDeepestCapSquared);
  events.gamma = shallow(kDeepestCapSquared);

  // One term falls with the count and the other rises, so the best count is where they cross.
  const auto crossed = [&](std::int64_t points) {
    const double height = height_squared(points);
    return height <= kDeepestCapSquared && deep(points) >= shallow(height);
  };
  const auto last = static_cast<std::int64_t>(law.n) - 1;
  const std::int64_t crossing = first_true_count(crossed, 0, last);
  for (const std::int64_t points : {std::max<std::int64_t>(crossing - 1, 1), crossing}) {
    const double height = height_squared(points);
    if (height > kDeepestCapSquared) {
      continue;
    }
    const double gamma = std::max(shallow(height), deep(points));
    if (gamma < events.gamma) {
      events.cap_points = points;
      events.c0 = std::sqrt(1 - height);
      events.gamma = gamma;
    }
  }
}

void bound_labels(const ScalarLaw& law, double delta, GoodEvents& events) {
  const double n = law.n;
  if (!law.noise) {
    const double share = lowest_likely_mean(0.5, std::log(2 / delta) / n);
    events.class_size = std::min(std::ceil(n * share), std::floor(n / 2));
    events.label_spread = 2 * std::sqrt(events.class_size * (n - events.class_size)) / n;
    return;
  }
  const double cost = std::log(3 / delta);
  events.label_spread =
      std::sqrt(2 * lowest_likely_mean(*law.noise / 2, cost / std::floor(n / 2)) * (n - 1) / n);
  events.noise_energy = 4 * lowest_likely_mean(*law.noise / 4, cost / n);
  events.shortfall = 5 * std::sqrt(std::log(12 / delta) / (2 * n));
}

}  // namespace

double escape_probability(const ScalarLaw& law) {
  return law.inputs == InputLaw::gaussian ? law.n * gaussian_escape_probability(law.d) : 0;
}

double spectral_bound(const ScalarLaw& law, double delta) {
  if (law.inputs != InputLaw::concentrated) {
    const double scale = law.inputs == InputLaw::sphere ? law.d - 1 : law.d;
    return (std::sqrt(law.n) + std::sqrt(law.d) + std::sqrt(-2 * std::log(delta))) /
           std::sqrt(law.n * scale);
  }
  const auto negated_bound = [&](double log_mesh) {
    const double mesh = std::exp(log_mesh);
    const double cost = (law.d * std::log1p(2 / mesh) - std::log(delta)) / law.n;
    return -std::sqrt(chi_square_ratio(cost) * law.concentration / law.d) / (1 - mesh);
  };
  return std::min(2.0, -highest_point(negated_bound, -20, -0.1, 20, 25).value);
}

GoodEvents good_events(const ScalarLaw& law) {
  const double budget = law.delta - escape_probability(law);
  GoodEvents events;
  events.delta_net = 0.1 * budget;
  events.omega = spectral_bound(law, 0.1 * budget);
  events.gamma = events.omega / 2;
  if (law.inputs == InputLaw::sphere) {
    bound_caps(law, 0.1 * budget, events);
  }
  bound_labels(law, 0.7 * budget, events);
  return events;
}

}  // namespace kinkbound::law
