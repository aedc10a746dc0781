#include "certify/graph/low_rank.hpp"

#include "base/large_matrix.hpp"
#include "certify/graph/cost.hpp"
#include "certify/graph/low_rank_kernels.hpp"
#include "certify/graph/unit_ball.hpp"
#include "model/batch.hpp"

namespace kinkbound {
namespace {

constexpr double kMostMomentum = 0.95;

template <typename T>
class LowRankSolverIn : public LowRankSolver {
  using Numbers = Eigen::Array<T, -1, 1>;
  /// The tangents or the adjoints of the unstable units.
  struct Rows {
    MatrixOf<T> rows;
    /// With their floors.
    Numbers lengths;
    /// For every unit: its squared length in a random iteration, over the node's largest.
    Numbers profile;
    /// For each node: its true rows are 2^exponent times those here.
    std::vector<int> exponents;
  };
  static constexpr T kTiny = std::is_same_v<T, float> ? 1e-30 : 1e-250;

 public:
  explicit LowRankSolverIn(const proof::GraphProblem& problem)
      : problem_(problem), batch_(problem.nodes), first_unstable_(problem.size() + 1) {
    Index reach = 0;
    for (Index index = 0; index < problem.size(); ++index) {
      separates_.push_back(reach <= index);
      reach = std::max(reach, problem.last_reader[index]);
    }
    tangents_.exponents.resize(problem.size());
    adjoints_.exponents.resize(problem.size());
    measure_profiles();
  }

  void start(const proof::Ranges& ranges, proof::SliceRange slices, const Iterate& point) override {
    ranges_ = &ranges;
    slices_ = slices;
    unstable_.clear();
    stated_slopes_.clear();
    middles_.resize(problem_.units());
    for (Index index = 0; index < problem_.size(); ++index) {
      for (Index unit = problem_.first_unit[index]; unit < problem_.first_unit[index + 1]; ++unit) {
        const proof::Interval& slopes = ranges.units[unit].slopes;
        middles_[unit] = static_cast<T>((slopes.low + slopes.high) / 2);
        if (slopes.low < slopes.high) {
          unstable_.push_back(static_cast<std::int32_t>(unit));
          stated_slopes_.push_back(slopes);
        }
      }
      first_unstable_[index + 1] = std::ssize(unstable_);
    }
    const Index count = std::ssize(unstable_);
    const proof::JacobianSlices& all = problem_.slices;
    inputs_.reset(all.inputs(slices), problem_.inputs(), all.input_norm() == Norm::linf, count > 0);
    outputs_.reset(all.outputs(slices), problem_.outputs(), all.output_norm() == Norm::l1,
                   count > 0);
    const Index rank = point.rank();
    half_widths_.resize(count);
    directions_.setZero(count, rank);
    auto known = point.units.begin();
    for (Index i = 0; i < count; ++i) {
      half_widths_[i] = static_cast<T>((stated_slopes_[i].high - stated_slopes_[i].low) / 2);
      known = std::lower_bound(known, point.units.end(), unstable_[i]);
      if (known != point.units.end() && *known == unstable_[i]) {
        directions_.row(i) = point.directions.row(known - point.units.begin()).template cast<T>();
      }
    }
    extrapolated_ = directions_;
    factors_.resize(count);
    for (Rows* side : {&tangents_, &adjoints_}) {
      side->rows.resize(count, rank);
      side->lengths.resize(count);
    }
    batch_.resize(rank);
    q_ = point.q.template cast<T>();
    inputs_.normalise(q_);
    previous_q_ = q_;
    value_ = momentum_ = 0;
    steps_since_restart_ = 0;
  }

  double step() override {
    batch_[0] = q_ + momentum_ * (q_ - previous_q_);
    inputs_.normalise(batch_[0]);
    inputs_.scale(batch_[0]);
    forward();
    outputs_.normalise(batch_.output());
    p_ = batch_.output();
    backward();
    std::swap(q_, previous_q_);
    q_ = batch_[0];
    inputs_.scale(q_);
    length_ = inputs_.normalise(q_);
    const double before = std::exchange(value_, std::ldexp(length_, adjoints_.exponents[0]));
    steps_since_restart_ = value_ < before * (1 - 1e-6) ? 0 : steps_since_restart_ + 1;
    momentum_ = std::min(steps_since_restart_ / (steps_since_restart_ + 3.0), kMostMomentum);
    momentum_ = before == 0 ? 0 : momentum_;
    parallel_passes(directions_.rows(), directions_.size(), [&](Index begin, Index end) {
      const Index first = begin * directions_.cols();
      update_directions(end - begin, directions_.cols(), adjoints_.rows.data() + first,
                        adjoints_.lengths.data() + begin, momentum_, directions_.data() + first,
                        extrapolated_.data() + first);
    });
    return value_;
  }

  void save(Iterate& point) const override {
    point.q = q_.template cast<float>();
    point.units = unstable_;
    point.directions = directions_.template cast<float>();
  }

  void propose(proof::Claim& claim, double slack) const override {
    const bool folded = should_fold(problem_, *ranges_, slices_, value_);
    claim.reset(folded ? proof::Claim::Kind::folded : proof::Claim::Kind::ellipsoid);
    const std::vector<int> levels = node_levels();
    for (Index index = 1; index < problem_.size(); ++index) {
      const int exponent =
          adjoints_.exponents[0] + tangents_.exponents[index] - adjoints_.exponents[index];
      const double widening =
          std::pow(1 + slack, levels[index] / std::max(levels.back() + 0.0, 1.0));
      const double factor = widening * std::sqrt(length_) * std::exp2(exponent / 2.0);
      for (Index i = first_unstable_[index]; i < first_unstable_[index + 1]; ++i) {
        const proof::Interval& slopes = stated_slopes_[i];
        const double ratio =
            2.0 * tangents_.lengths[i] / adjoints_.lengths[i] / (slopes.high - slopes.low);
        claim.radii.push_back({unstable_[i], factor * std::sqrt(ratio), slopes});
        const Activation& activation =
            problem_.nodes[index].activation(unstable_[i] - problem_.first_unit[index]);
        if (activation.breakpoints().size() == 1) {
          claim.radii.back().slopes.reset();
        } else if (!activation.is_piecewise_linear()) {
          // Another machine's enclosure of a smooth slope may differ in its last digits.
          const double room = 1e-10 * magnitude(slopes) + 1e-200;
          claim.radii.back().slopes = {slopes.low - room, slopes.high + room};
        }
      }
    }
    inputs_.append_weights(claim.scales);
    outputs_.append_weights(claim.scales);
  }

  [[nodiscard]] int levels() const override { return node_levels().back(); }

  [[nodiscard]] std::span<const std::int32_t> unstable_units() const override { return unstable_; }

  [[nodiscard]] double score(Index i) const override {
    const Index index = problem_.node_of(unstable_[i]);
    return std::ldexp(
        1.0 * half_widths_[i] * tangents_.lengths[i] * adjoints_.lengths[i] / length_,
        tangents_.exponents[index] + adjoints_.exponents[index] - adjoints_.exponents[0]);
  }

  [[nodiscard]] double preference(Index i) const override {
    return directions_.row(i).dot(tangents_.rows.row(i)) / tangents_.lengths[i];
  }

  [[nodiscard]] double weakest_column_share() const override {
    const Matrix rows = directions_.template cast<double>();
    Matrix gram = Matrix::Zero(rows.cols(), rows.cols());
    add_gram(gram, transposed(rows));
    const double mean = gram.diagonal().mean();
    return cholesky(gram) ? gram.diagonal().cwiseAbs2().minCoeff() / mean : 0;
  }

  [[nodiscard]] FloatMatrix p() const override { return p_.template cast<float>(); }

 private:
  /// For each node, the most nodes with unstable units on a path to it, itself included.
  [[nodiscard]] std::vector<int> node_levels() const {
    std::vector<int> levels(problem_.size());
    for (Index index = 1; index < problem_.size(); ++index) {
      for (const GraphTerm& term : problem_.nodes[index].terms) {
        levels[index] = std::max(levels[index], levels[term.source]);
      }
      levels[index] += first_unstable_[index + 1] > first_unstable_[index] ? 1 : 0;
    }
    return levels;
  }

  /// Iterates once with every unit unstable and random directions.
  void measure_profiles() {
    proof::Ranges open;
    open.units.resize(problem_.units(), {.slopes = {0, 1}});
    Random random(0);
    start(open, {0, problem_.slices.count()}, widened({}, problem_.inputs(), kLanes, random));
    // Signs are quicker to draw than normal numbers, and do as well.
    std::uint64_t bits = 0;
    for (Index k = 0; k < extrapolated_.size(); ++k, bits >>= 1) {
      bits = k % 64 == 0 ? random.bits() : bits;
      extrapolated_.data()[k] = bits % 2 == 0 ? 0.35 : -0.35;
    }
    step();
    for (Rows* side : {&tangents_, &adjoints_}) {
      side->profile = side->lengths.square();
      for (Index index = 1; index < problem_.size(); ++index) {
        auto part = side->profile.segment(first_unstable_[index],
                                          first_unstable_[index + 1] - first_unstable_[index]);
        part = part.size() > 0 ? Numbers(part / part.maxCoeff() + kTiny) : Numbers();
      }
    }
  }

  /// A node that every path crosses may be scaled at will, which keeps a deep graph in range.
  int rescale(Index index) {
    constexpr int kLargestDrift = 12;
    MatrixOf<T>& rows = batch_[index];
    if (!separates_[index]) {
      return 0;
    }
    const T largest = rows.cwiseAbs().maxCoeff();
    if (!std::isnormal(largest) || std::abs(std::ilogb(largest)) <= kLargestDrift) {
      return 0;
    }
    rows *= std::ldexp(T{1}, -std::ilogb(largest));
    return std::ilogb(largest);
  }

  /// Takes a node's unstable rows and their lengths.
  UnstableRows gather(Index index, Rows& side) {
    const Index first = first_unstable_[index];
    const UnstableRows units{first_unstable_[index + 1] - first, unstable_.data() + first,
                             problem_.first_unit[index], q_.cols()};
    if (units.count == 0) {
      return units;
    }
    gather_rows(units, batch_[index].data(), &side.rows(first, 0), &side.lengths[first]);
    auto lengths = side.lengths.segment(first, units.count);
    if (side.profile.size() > 0) {
      auto typical = factors_.segment(first, units.count);
      for (Index i = 0; i < units.count; ++i) {
        typical[i] = side.profile[units.entries[i]];
      }
      // The harmonic sum keeps a unit that barely moved in the random iteration from setting the
      // floor.
      const T level = (lengths / (typical + lengths * static_cast<T>(1e-8))).mean();
      lengths +=
          static_cast<T>(kFloorShare * kFloorShare) * (level + static_cast<T>(1e-12)) * typical;
    }
    share_lengths_in_ties(index, side);
    lengths = (lengths + kTiny).sqrt();
    return units;
  }

  /// The units of a tie move as one vector, so each gets the mean of their squared lengths.
  void share_lengths_in_ties(Index index, Rows& side) {
    const auto& ties = problem_.ties;
    using Tie = proof::GraphProblem::Tie;
    for (auto tie = std::ranges::lower_bound(ties, problem_.first_unit[index], {}, &Tie::first);
         tie != ties.end() && tie->first < problem_.first_unit[index + 1]; ++tie) {
      const Index place = std::ranges::lower_bound(unstable_, tie->first) - unstable_.begin();
      auto tied = side.lengths.segment(place, tie->size);
      tied.setConstant(tied.mean());
    }
  }

  void forward() {
    int exponent = 0;
    for (Index index = 1; index < problem_.size(); ++index) {
      batch_.pull(index);
      tangents_.exponents[index] = exponent += rescale(index);
      if (problem_.nodes[index].has_units()) {
        const Index first = first_unstable_[index];
        const UnstableRows units = gather(index, tangents_);
        factors_.segment(first, units.count) =
            (half_widths_ * tangents_.lengths).segment(first, units.count);
        mix(index, units, extrapolated_);
      }
    }
  }

  void backward() {
    int exponent = 0;
    for (Index index = problem_.size() - 1; index > 0; --index) {
      adjoints_.exponents[index] = exponent += rescale(index);
      if (problem_.nodes[index].has_units()) {
        const Index first = first_unstable_[index];
        const UnstableRows units = gather(index, adjoints_);
        factors_.segment(first, units.count) =
            (half_widths_ * adjoints_.lengths / tangents_.lengths).segment(first, units.count);
        mix(index, units, tangents_.rows);
      }
      batch_.push(index);
    }
    adjoints_.exponents[0] = exponent + rescale(0);
  }

  void mix(Index index, const UnstableRows& units, const MatrixOf<T>& terms) {
    const Index first = first_unstable_[index];
    mix_rows(units, batch_[index].data(), batch_[index].rows(), &middles_[units.first_unit],
             factors_.data() + first, terms.data() + first * units.rank);
  }

  const proof::GraphProblem& problem_;
  GraphBatch<T> batch_;
  std::vector<bool> separates_;
  const proof::Ranges* ranges_ = nullptr;
  proof::SliceRange slices_{};
  UnitBall<T> inputs_;
  UnitBall<T> outputs_;
  Numbers middles_;
  std::vector<std::int32_t> unstable_;
  /// For each node, how many unstable units come before it.
  std::vector<Index> first_unstable_;
  std::vector<proof::Interval> stated_slopes_;
  Numbers half_widths_;
  Numbers factors_;
  Rows tangents_;
  Rows adjoints_;
  MatrixOf<T> directions_;
  MatrixOf<T> extrapolated_;
  MatrixOf<T> q_;
  MatrixOf<T> previous_q_;
  MatrixOf<T> p_;
  /// The value, and the same without the input's exponent.
  double value_ = 0;
  double length_ = 0;
  T momentum_ = 0;
  int steps_since_restart_ = 0;
};

}  // namespace

std::int32_t Iterate::bytes() const {
  return static_cast<std::int32_t>(sizeof(Iterate) +
                                   sizeof(float) * (q.size() + directions.size() + units.size()));
}

Iterate widened(const Iterate& point, Index inputs, Index rank, Random& random) {
  const auto widen = [&](const FloatMatrix& rows, Index count, float size) {
    FloatMatrix wider(count, rank);
    for (Index i = 0; i < count; ++i) {
      for (Index k = 0; k < rank; ++k) {
        wider(i, k) =
            k < rows.cols() ? rows(i, k) : size * static_cast<float>(random.uniform() - 0.5);
      }
    }
    return wider;
  };
  const float share = 1 / std::sqrt(static_cast<float>(rank));
  const float typical =
      point.q.size() > 0 ? share * point.q.norm() / std::sqrt(static_cast<float>(inputs)) : 1;
  return {widen(point.q, inputs, typical), point.units,
          widen(point.directions, std::ssize(point.units), share)};
}

Iterate random_point(const proof::Ranges& ranges, Index inputs, Index rank, Random& random) {
  Iterate point;
  for (std::int32_t unit = 0; unit < std::ssize(ranges.units); ++unit) {
    if (!ranges.units[unit].stable()) {
      point.units.push_back(unit);
    }
  }
  point = widened(point, inputs, rank, random);
  point.directions.rowwise().normalize();
  return point;
}

std::unique_ptr<LowRankSolver> LowRankSolver::make(const proof::GraphProblem& problem) {
  if (fits_float(problem)) {
    return std::make_unique<LowRankSolverIn<float>>(problem);
  }
  return std::make_unique<LowRankSolverIn<double>>(problem);
}

}  // namespace kinkbound
