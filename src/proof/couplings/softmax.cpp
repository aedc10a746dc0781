// The shares p_i = 1 / sum_j exp(u_j - u_i) have the Jacobian V(p), where V(w) is
// diag(w) - w w' / sum(w). They are the gradient of log-sum-exp. Both rest on the ranges of the
// differences u_j - u_i.
#include "model/rules/coupling.hpp"
#include "proof/couplings/rules.hpp"

namespace kinkbound::proof {
namespace {

/// A larger run gets no matrix of its own in the tangent, and no plane.
constexpr Index kMostDenseShares = 256;
/// Nothing is known of the shares of a still larger one.
constexpr Index kMostComparedShares = 2048;

/// What is proved of one run of entries.
struct Shares {
  std::vector<Interval> ranges;
  /// At the center. Empty if the run has no plane.
  std::vector<Interval> at_center{};
  /// Between the center and u, as the second derivative along that step: each share's, and that of
  /// log-sum-exp, which is the step's variance under p.
  std::vector<Interval> bends{};
  Interval variance = kWholeLine;
};

/// Entry (i, j) is at least u_j - u_i.
Matrix greatest_differences(PreActivation& u, Index first, Index size) {
  const std::span<const Interval> ranges = u.ranges().subspan(first, size);
  Matrix most(size, size);
  SparseRows<double> rows;
  rows.reset(std::ssize(u.ranges()));
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < size; ++j) {
      most(i, j) = i == j ? 0 : (ranges[j] - ranges[i]).high;
      if (i != j && size <= kMostDenseShares) {
        rows.add(first + smaller(i, j), i < j ? -1 : 1);
        rows.add(first + larger(i, j), i < j ? 1 : -1);
        rows.end_row();
      }
    }
  }
  const std::vector<double> maxima = u.maxima(rows);
  for (Index place = 0, next = 0; place < most.size() && !maxima.empty(); ++place) {
    if (place % (size + 1) != 0) {
      most.data()[place] = std::fmin(most.data()[place], maxima[next++]);
    }
  }
  return most;
}

std::vector<Interval> shares_within(const Matrix& most) {
  const Index size = most.rows();
  std::vector<Interval> shares;
  Interval total(0);
  for (Index i = 0; i < size; ++i) {
    Interval sum(1);
    for (Index j = 0; j < size; ++j) {
      sum = i == j ? sum : sum + exp(Interval{-most(j, i), most(i, j)});
    }
    shares.push_back(intersection(inverse(sum), {0, 1}));
    total = total + shares.back();
  }
  // They add up to 1.
  for (Interval& share : shares) {
    const Interval others{(Interval(total.low) - Interval(share.low)).low,
                          (Interval(total.high) - Interval(share.high)).high};
    share = intersection(share, Interval(1) - others);
  }
  return shares;
}

// Along a step d, the second derivative of p_i is p_i ((d_i - mean)^2 - variance).
Shares shares_of_run(PreActivation& u, const CouplingBounds& bounds, Index first, Index size) {
  if (size > kMostComparedShares) {
    return {std::vector<Interval>(size, {0, 1})};
  }
  Matrix most = greatest_differences(u, first, size);
  Shares shares{shares_within(most)};
  if (size > kMostDenseShares || !most.allFinite()) {
    return shares;
  }
  const std::vector<Interval> point(&bounds.center[first], &bounds.center[first] + size);
  std::vector<Interval> at_center(size);
  formulas::value<Interval>(Softmax{size}, point, at_center);
  const auto is_tight = [&](Interval p) { return p.high < p.low * (1 + bounds.plane.tolerance()); };
  if (!std::ranges::all_of(at_center, is_tight)) {
    return shares;
  }
  shares.at_center = std::move(at_center);
  Matrix steps(size, size);
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < size; ++j) {
      steps(i, j) = magnitude(Interval{-most(j, i), most(i, j)} - (point[j] - point[i]));
    }
  }
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < size; ++j) {
      most(i, j) = i == j ? 0 : larger(most(i, j), (point[j] - point[i]).high);
    }
  }
  const std::vector<Interval> between = shares_within(most);
  shares.variance = Interval(0);
  std::vector<Interval> offsets(size, Interval(0));
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < i; ++j) {
      const Interval step{0, steps(i, j)};
      shares.variance = shares.variance + between[i] * between[j] * square(step);
      offsets[i] = offsets[i] + between[j] * step;
      offsets[j] = offsets[j] + between[i] * step;
    }
  }
  for (Index i = 0; i < size; ++i) {
    shares.bends.push_back(between[i] * (square(offsets[i]) - shares.variance));
  }
  return shares;
}

/// At least the Jacobian's norm: it is under diag(p), and Gershgorin's discs end at 2 p (1 - p).
double steepest_share(std::span<const Interval> shares) {
  double largest = 0;
  double disc = 0;
  for (const Interval& share : shares) {
    const Interval peak(std::clamp(0.5, share.low, larger(share.low, share.high)));
    largest = larger(largest, share.high);
    disc = larger(disc, (2 * peak * (Interval(1) - peak)).high);
  }
  return smaller(largest, disc);
}

/// V(weights). Its error in the 2-norm is under chain_error(size) times the weights' sum.
Matrix spread_of(const Vector& weights) {
  Matrix spread = -weights * (weights / larger(weights.sum(), 1e-200)).transpose();
  spread.diagonal() += weights;
  return spread;
}

/// The Jacobian is `middle` + F E F', for the lower triangular F and some E of norm at most 1.
struct Enclosed {
  Matrix middle;
  Matrix factor;
};

// V(w) rises with w, so J lies between V of the least shares and V of the greatest. It also lies
// between 0 and its norm times the projection that takes off the mean.
Enclosed enclose_jacobian(std::span<const Interval> shares, Forms forms) {
  const Index size = std::ssize(shares);
  const Vector least = Vector::NullaryExpr(size, [&](Index i) { return shares[i].low; });
  const Vector most = Vector::NullaryExpr(size, [&](Index i) { return shares[i].high; });
  const double steepest = steepest_share(shares);
  Matrix low = spread_of(least);
  Matrix high = spread_of(most);
  const double near_size = largest_entry((high - low).diagonal());
  const double wide_size = steepest * (1 - 1 / static_cast<double>(size));
  double scale = most.sum();
  if (forms == Forms::wide || (forms == Forms::by_size && wide_size < near_size)) {
    low.setZero();
    high = spread_of(Vector::Constant(size, steepest));
    scale = steepest * static_cast<double>(size);
  }
  // The shift pays for the errors of both matrices, of their halves, and of the factorisation.
  Enclosed jacobian{(low + high) / 2, (high - low) / 2};
  jacobian.factor.diagonal().array() += 8 * chain_error(size + 4) * scale + 1e-190;
  if (!cholesky(jacobian.factor)) {
    return {Matrix::Zero(size, size), Matrix::Identity(size, size)};
  }
  jacobian.factor.triangularView<Eigen::StrictlyUpper>().setZero();
  return jacobian;
}

template <typename Block>
LinearOperator block_diagonal(const std::vector<Enclosed>& runs, const Block& block_of) {
  const Index group = runs[0].middle.rows();
  SparseRows<double> rows;
  rows.reset(group * std::ssize(runs));
  for (Index run = 0; run < std::ssize(runs); ++run) {
    const Matrix block = block_of(runs[run]);
    for (Index i = 0; i < group; ++i) {
      for (Index j = next_nonzero(block, i, 0); j < group; j = next_nonzero(block, i, j + 1)) {
        rows.add(run * group + j, block(i, j));
      }
      rows.end_row();
    }
  }
  return LinearOperator::sparse(std::move(rows));
}

Index add_softmax_tangent(TangentBuilder& builder, Index du, std::span<const Interval> shares,
                          Index group, Forms forms) {
  const Index size = std::ssize(shares);
  std::vector<Interval> slopes;
  std::vector<Enclosed> runs;
  for (Index first = 0; first < size; first += group) {
    if (group > kMostDenseShares) {
      slopes.emplace_back(0, steepest_share(shares.subspan(first, group)));
    } else {
      slopes.emplace_back(-1, 1);
      runs.push_back(enclose_jacobian(shares.subspan(first, group), forms));
    }
  }
  if (runs.empty()) {
    return builder.tied_units({{du, LinearOperator::identity(size)}}, slopes, group);
  }
  const auto into = [](const Enclosed& run) { return run.factor.transpose(); };
  const auto out_of = [](const Enclosed& run) { return run.factor; };
  const auto middle = [](const Enclosed& run) { return run.middle; };
  const Index stray = builder.tied_units({{du, block_diagonal(runs, into)}}, slopes, group);
  return builder.sum({{du, block_diagonal(runs, middle)}, {stray, block_diagonal(runs, out_of)}},
                     size);
}

// As the shares add up to 1, <p, du> = m + <p, du - m> for any number m. The near form takes each
// share for a slope. The wide one has the mean for m, and uses only that |p| <= 1.
Index add_log_sum_tangent(TangentBuilder& builder, Index du, std::span<const Interval> slopes,
                          Index group, bool wide) {
  const Index size = std::ssize(slopes);
  const Index runs = size / group;
  Vector weights = wide ? Vector::Ones(size) : middles_of(slopes);
  for (Index run = 0; run < runs; ++run) {
    auto own = weights.segment(run * group, group);
    own /= larger(own.sum(), 0.5);
  }
  const Index mean = builder.sum({{du, sums_of_runs(weights, group, runs)}}, runs);
  std::vector<GraphTerm> centred{{du, LinearOperator::identity(size)},
                                 {mean, spread_over_runs(-Vector::Ones(size), group)}};
  const Index stray =
      wide ? builder.tied_units(std::move(centred), std::vector<Interval>(runs, {-1, 1}), group)
           : builder.units(std::move(centred), slopes);
  const Vector taken = wide ? firsts_of_runs(size, group) : Vector::Ones(size);
  return builder.sum(
      {{du, sums_of_runs(weights, group, size)}, {stray, sums_of_runs(taken, group, size)}}, size);
}

}  // namespace

CouplingBounds coupling_bounds(const Softmax& rule, PreActivation& u) {
  const Index size = std::ssize(u.ranges());
  const Index group = rule.group;
  CouplingBounds bounds(size, group);
  bounds.center = middles_of(u.ranges());
  for (Index first = 0; first < size; first += group) {
    const Shares shares = shares_of_run(u, bounds, first, group);
    if (!shares.at_center.empty()) {
      bounds.plane.collect(first / group, middles_of(shares.at_center));
    }
    for (Index i = 0; i < group; ++i) {
      bounds.values[first + i] = shares.ranges[i];
      if (!shares.at_center.empty() && is_worth_a_row(0.5 * shares.bends[i], shares.ranges[i])) {
        const double share = rough(shares.at_center[i]);
        bounds.plane.set_row(first + i, {{{static_cast<std::int32_t>(first + i), share}}, -share},
                             shares.at_center[i], 0.5 * shares.bends[i]);
      } else {
        bounds.plane.set_level_row(first + i, shares.ranges[i]);
      }
    }
  }
  bounds.has_forms = group <= kMostDenseShares;
  bounds.add_tangent = [group, shares = bounds.values](TangentBuilder& builder, Index du,
                                                       Forms forms) {
    return add_softmax_tangent(builder, du, shares, group, forms);
  };
  return bounds;
}

CouplingBounds coupling_bounds(const LogSumExp& rule, PreActivation& u) {
  const std::span<const Interval> ranges = u.ranges();
  const Index size = std::ssize(ranges);
  const Index group = rule.group;
  const Index runs = size / group;
  CouplingBounds bounds(size, 1);
  bounds.center = middles_of(ranges);
  const auto sums_at = [&](const auto& entry) {
    std::vector<Interval> point;
    for (Index j = 0; j < size; ++j) {
      point.emplace_back(std::clamp(entry(j), -1e300, 1e300));
    }
    return formulas::values<Interval>(Coupling{rule}, point);
  };
  const std::vector<Interval> least = sums_at([&](Index j) { return ranges[j].low; });
  const std::vector<Interval> most = sums_at([&](Index j) { return ranges[j].high; });
  const std::vector<Interval> at_center = sums_at([&](Index j) { return bounds.center[j]; });
  std::vector<Interval> slopes;
  double widest = 0;
  for (Index j = runs; j < size; ++j) {
    bounds.plane.set_level_row(j, Interval(0));
  }
  for (Index run = 0; run < runs; ++run) {
    const Shares shares = shares_of_run(u, bounds, run * group, group);
    bounds.values[run] = {least[run].low > -1e299 ? least[run].low : -kUnproved,
                          most[run].high < 1e299 ? most[run].high : kUnproved};
    Plane::Row row;
    double squares = 0;
    for (Index i = 0; i < group; ++i) {
      slopes.push_back(shares.ranges[i]);
      squares += std::pow(shares.ranges[i].high - shares.ranges[i].low, 2) / 4;
      if (!shares.at_center.empty()) {
        row.direct.push_back(
            {static_cast<std::int32_t>(run * group + i), rough(shares.at_center[i])});
      }
    }
    widest = larger(widest, squares);
    if (is_worth_a_row(0.5 * shares.variance, bounds.values[run])) {
      bounds.plane.set_row(run, std::move(row), at_center[run], 0.5 * shares.variance);
    } else {
      bounds.plane.set_level_row(run, bounds.values[run]);
    }
  }
  bounds.has_forms = true;
  bounds.add_tangent = [=](TangentBuilder& builder, Index du, Forms forms) {
    const bool wide = forms == Forms::wide || (forms == Forms::by_size && widest > 0.5);
    return add_log_sum_tangent(builder, du, slopes, group, wide);
  };
  return bounds;
}

}  // namespace kinkbound::proof
