#include "lower/functions.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/require.hpp"

namespace kinkbound::io::shaped {
namespace {

constexpr double kLargestPower = 64;
constexpr size_t kMostExponents = 64;

// NOLINTNEXTLINE(misc-no-recursion): the exponent halves
Tensor fixed_power(TensorGraph& graph, const Tensor& x, double exponent) {
  static const std::map<double, const char*> names{
      {-1, "reciprocal"}, {-0.5, "rsqrt"}, {0.5, "sqrt"}, {1, "identity"}, {2, "square"}};
  require(std::isfinite(exponent), "its exponent is {}", exponent);
  if (const auto found = names.find(exponent); found != names.end()) {
    return graph.activate(x, found->second);
  }
  if (exponent == 0) {
    return graph.select(scalar(1), broadcast({}, x.shape));
  }
  if (2 * exponent != std::trunc(2 * exponent)) {
    return graph.activate(graph.multiply(graph.activate(x, "log"), scalar(exponent)), "exp");
  }
  require(std::abs(exponent) <= kLargestPower, "its exponent {} is over the limit of {}", exponent,
          kLargestPower);
  if (exponent < 0) {
    return fixed_power(graph, graph.activate(x, "reciprocal"), -exponent);
  }
  const double rest = std::fmod(exponent, 1) != 0 ? 0.5 : std::fmod(exponent, 2);
  if (rest == 0) {
    return graph.activate(fixed_power(graph, x, exponent / 2), "square");
  }
  const Tensor most = fixed_power(graph, x, exponent - rest);
  return graph.multiply(most, fixed_power(graph, x, rest));
}

double group_size(const Groups& groups) { return static_cast<double>(groups.members[0].size()); }

/// Repeats each head of x, so that it has as many as the queries.
Tensor with_heads_of(TensorGraph& graph, const Tensor& queries, const Tensor& x) {
  if (std::min(queries.rank(), x.rank()) < 3 || x.shape.end()[-3] == 1 ||
      x.shape.end()[-3] >= queries.shape.end()[-3]) {
    return x;
  }
  const Index heads = queries.shape.end()[-3];
  require(heads % x.shape.end()[-3] == 0, "shapes do not match: {} and {}",
          shape_text(queries.shape), shape_text(x.shape));
  Places positions = counting(0, heads);
  for (Index& head : positions) {
    head /= heads / x.shape.end()[-3];
  }
  return graph.select(x, along(x.shape, x.rank() - 3, positions));
}

}  // namespace

Tensor power(TensorGraph& graph, const Tensor& base, const Tensor& exponent) {
  if (!exponent.is_constant()) {
    require(!base.is_constant() || std::ranges::min(base.constants()) > 0,
            "its exponent depends on the input, and its base is not positive");
    return graph.activate(graph.multiply(graph.activate(base, "log"), exponent), "exp");
  }
  if (base.is_constant()) {
    return graph.combined(base, exponent, [](double a, double b) { return std::pow(a, b); });
  }
  const Shape shape = broadcast_shape(base.shape, exponent.shape);
  const Places bases = broadcast(base.shape, shape).places;
  const Places exponents = broadcast(exponent.shape, shape).places;
  std::map<double, Places> by_exponent;
  for (size_t place = 0; place < bases.size(); ++place) {
    require(!std::isnan(exponent.constants()[exponents[place]]), "its exponent is NaN");
    by_exponent[exponent.constants()[exponents[place]]].push_back(static_cast<Index>(place));
  }
  require(by_exponent.size() <= kMostExponents, "it is over the limit of {} different exponents",
          kMostExponents);
  std::vector<Tensor> parts;
  Selection whole{shape, Places(bases.size())};
  Index count = 0;
  for (const auto& [number, places] : by_exponent) {
    const Tensor part = graph.select(base, composed({{}, bases}, {{std::ssize(places)}, places}));
    parts.push_back(fixed_power(graph, part, number));
    std::ranges::for_each(places, [&](Index place) { whole.places[place] = count++; });
  }
  return graph.select(parts, whole);
}

Tensor totals(TensorGraph& graph, const Tensor& x, const Groups& groups) {
  return graph.sums(x, groups, std::vector(groups.members.size(), 1.0));
}

Tensor means(TensorGraph& graph, const Tensor& x, const Groups& groups) {
  std::vector<double> factors;
  for (const Places& members : groups.members) {
    require(!members.empty(), "it takes the mean of no values");
    factors.push_back(1 / static_cast<double>(members.size()));
  }
  return graph.sums(x, groups, factors);
}

Tensor extremes(TensorGraph& graph, const Tensor& x, const Groups& groups, bool largest) {
  require(x.size() > 0, "it acts on a tensor with no elements");
  if (graph.style().is_lazy() && !x.is_constant() && groups.members[0].size() == 2) {
    // The maxima and the minima of the same pairs then share their units.
    const auto side = [&](size_t k) {
      Selection one{groups.shape, {}};
      std::ranges::transform(groups.members, std::back_inserter(one.places),
                             [&](const Places& pair) { return pair[k]; });
      return graph.select(x, std::move(one));
    };
    return largest ? graph.maximum(side(0), side(1)) : graph.minimum(side(0), side(1));
  }
  const Tensor sign = scalar(largest ? 1 : -1);
  return graph.multiply(graph.maxima(graph.multiply(x, sign), groups), sign);
}

Tensor norms(TensorGraph& graph, const Tensor& x, const Groups& groups, double order) {
  require(order > 0, "the norm of order {} is not read", order);
  if (order == 2) {
    return graph.coupled(x, groups, {Length{std::ssize(groups.members[0])}});
  }
  const Tensor sizes = graph.activate(x, "abs");
  if (order == HUGE_VAL) {
    return graph.maxima(sizes, groups);
  }
  const Tensor sums = totals(graph, power(graph, sizes, scalar(order)), groups);
  return power(graph, sums, graph.divide(scalar(1), scalar(order)));
}

Tensor centred(TensorGraph& graph, const Tensor& x, const Groups& groups) {
  Selection owners{x.shape, Places(entry_count(x.shape))};
  for (size_t group = 0; group < groups.members.size(); ++group) {
    for (const Index member : groups.members[group]) {
      owners.places[member] = static_cast<Index>(group);
    }
  }
  // Merged into the difference, the means would make a dense matrix.
  const Tensor mean = means(graph, x, groups);
  return graph.subtract(
      x, graph.select(mean.is_constant() ? mean : graph.built(mean), std::move(owners)));
}

Tensor variances(TensorGraph& graph, const Tensor& x, const Groups& groups, double correction) {
  const double divisor = group_size(groups) - correction;
  require(divisor > 0, "shapes do not match: it takes the variance of too few values");
  const Tensor squares = graph.activate(centred(graph, x, groups), "square");
  return graph.sums(squares, groups, std::vector(groups.members.size(), 1 / divisor));
}

Tensor rms_norm(TensorGraph& graph, const Tensor& x, const Groups& groups, double epsilon,
                const Tensor& scale, const Tensor& shift) {
  require(epsilon >= 0 && std::isfinite(epsilon), "its epsilon is {}", epsilon);
  const double width = group_size(groups);
  const Tensor unit = graph.coupled(
      x, groups, {Normalisation{std::ssize(groups.members[0]), width * epsilon, false}});
  graph.assume_rounding();
  return graph.add(graph.multiply(unit, graph.multiply(scale, scalar(std::sqrt(width)))), shift);
}

Tensor layer_norm(TensorGraph& graph, const Tensor& x, const Groups& groups, double epsilon,
                  const Tensor& scale, const Tensor& shift) {
  return rms_norm(graph, centred(graph, x, groups), groups, epsilon, scale, shift);
}

Tensor batch_norm(TensorGraph& graph, const Tensor& x, const Tensor& mean, const Tensor& variance,
                  double epsilon, const Tensor& scale, const Tensor& shift) {
  const Tensor spread = graph.map(variance, [&](double each) {
    require(each + epsilon > 0, "a variance plus epsilon is not positive");
    return std::sqrt(each + epsilon);
  });
  return graph.normalise(x, mean, spread, scale, shift);
}

Groups channel_groups(const Shape& shape, Index count) {
  require(shape.size() >= 2 && count > 0 && shape[1] % count == 0,
          "shapes do not match: {} has no {} groups of channels", shape_text(shape), count);
  return across_axes({shape[0] * count, entry_count(shape) / shape[0] / count}, {1});
}

Tensor additive_mask(TensorGraph& graph, const Tensor& allowed) {
  return graph.map(allowed, [](double truth) { return truth != 0 ? 0 : -HUGE_VAL; });
}

Tensor attention(TensorGraph& graph, const Tensor& queries, const Tensor& keys,
                 const Tensor& values, const Attention& settings) {
  require(queries.rank() >= 2, "shapes do not match: {} is no matrix", shape_text(queries.shape));
  if (!settings.scale) {
    graph.assume_rounding();
  }
  const double scale =
      settings.scale.value_or(1 / std::sqrt(static_cast<double>(queries.shape.back())));
  Tensor scores = graph.multiply(
      matrix_product(graph, queries, with_heads_of(graph, queries, keys), {.second = true}),
      scalar(scale));
  if (settings.mask) {
    scores = graph.add(scores, *settings.mask);
  }
  if (settings.causal) {
    const Shape square(scores.shape.end() - 2, scores.shape.end());
    std::vector<double> allowed(entry_count(square));
    for (Index place = 0; place < std::ssize(allowed); ++place) {
      allowed[place] = place % square[1] <= place / square[1] ? 1 : 0;
    }
    scores = graph.add(scores, additive_mask(graph, constant(square, allowed)));
  }
  const Tensor shares = graph.softmax(scores, {-1}, false);
  return matrix_product(graph, shares, with_heads_of(graph, queries, values));
}

}  // namespace kinkbound::io::shaped
