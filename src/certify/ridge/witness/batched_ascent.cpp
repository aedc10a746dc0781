#include "certify/ridge/witness/batched_ascent.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/narrow.hpp"
#include "base/parallel.hpp"
#include "base/simd.hpp"
#include "certify/vectors.hpp"

namespace kinkbound::witness {
namespace {

constexpr Index kNoiseTable = 1024;
constexpr float kSharp = 1e9F;
// On R^d, how near a position comes to infinity.
constexpr float kLeastHomogeneous = 1e-4F;

// result = runs * weights + kept * result. With so few rows the cost lies in reading the weights,
// which pays for threads sooner than the count of multiplications would.
void multiply_runs(View<float> result, View<const float> runs, View<const float> weights,
                   float kept = 0) {
  const auto share = [&](Index begin, Index end) {
    multiply(result.col_range(begin, end), runs, weights.col_range(begin, end), 1, kept);
  };
  parallel_ranges(result.cols, static_cast<double>(weights.rows * weights.cols), std::cref(share));
}

/// The product of each run with each of the rows, or the runs' combinations of the rows.
enum class RowUse { measure, combine };

// A kink is smoothed to u / sqrt(1 + u^2). Replaces the heights by the derivatives of the slopes.
KINKBOUND_VECTORISED void smooth_kinks(float* __restrict slopes, float* __restrict heights,
                                       const float* middles, const float* half_jumps, Index count,
                                       float sharpness) {
  for (Index j = 0; j < count; ++j) {
    const float u = heights[j] * sharpness;
    const float root = 1 / std::sqrt(1 + u * u);
    slopes[j] = middles[j] + half_jumps[j] * u * root;
    heights[j] = half_jumps[j] * root * root * root;
  }
}

KINKBOUND_VECTORISED void multiply_entries(float* __restrict result, const float* a, const float* b,
                                           Index count) {
  for (Index i = 0; i < count; ++i) {
    result[i] = a[i] * b[i];
  }
}

// What a unit of slope on each ridge adds to the value. `self_term` takes out what the ridge's own
// slope has added to q, so that the sign tells whether flipping that one ridge gains.
KINKBOUND_VECTORISED void weigh_ridges(float* __restrict worth, const float* along_p,
                                       const float* along_q, const float* slopes,
                                       const float* middles, Index count, float self_term) {
  for (Index j = 0; j < count; ++j) {
    worth[j] = along_p[j] * (along_q[j] - self_term * along_p[j] * (slopes[j] - middles[j]));
  }
}

// Replaces a row by the unit vector of `norm` that agrees best with it, and returns their product.
float make_steepest(Eigen::Ref<Eigen::RowVectorXf> row, Norm norm) {
  if (norm == Norm::l2) {
    const float size = row.norm();
    row *= size > 0 ? 1 / size : 0;
    return size;
  }
  if (norm == Norm::linf) {
    const float size = row.cwiseAbs().sum();
    row = row.unaryExpr([](float entry) { return std::copysign(1.0F, entry); });
    return size;
  }
  Index largest = 0;
  const float size = row.cwiseAbs().maxCoeff(&largest);
  const float sign = std::copysign(1.0F, row[largest]);
  row.setZero();
  row[largest] = sign;
  return size;
}

// Every matrix has one row for each run.
class BatchedAscent {
 public:
  BatchedAscent(const SearchProblem& problem, const SearchFrame& frame,
                const std::vector<Start>& starts, double self_term, Random& random)
      : problem_(problem),
        frame_(frame),
        random_(random),
        runs_(std::ssize(starts)),
        ridges_(problem.form.size()),
        inputs_(problem.form.input_count()),
        self_term_(static_cast<float>(self_term)),
        noise_(kNoiseTable + std::max(inputs_ + 1, problem.form.output_count())),
        positions_(runs_, inputs_ + 1),
        velocities_(FloatMatrix::Zero(runs_, inputs_ + 1)),
        gradients_(runs_, inputs_ + 1),
        p_(runs_, problem.form.output_count()),
        q_(runs_, inputs_),
        along_p_(runs_, ridges_),
        along_q_(runs_, ridges_),
        slopes_(frame.middle_slopes.transpose().replicate(runs_, 1)),
        heights_(runs_, ridges_),
        scratch_(runs_, ridges_),
        values_(FloatVector::Zero(runs_)),
        radial_(FloatVector::Zero(runs_)) {
    random.fill_normal(noise_);
    for (Index run = 0; run < runs_; ++run) {
      place(run, starts[run]);
    }
    multiply_runs(along_p_, p_, transposed(frame_.outputs));
    apply_normals(along_q_, q_, RowUse::measure);
  }

  // `turn` lets p and q follow the slopes.
  void step(float width, float stride, float noise, bool turn) {
    set_slopes(1 / width);
    if (turn) {
      follow_slopes();
    }
    if (!frame_.free()) {
      move(stride, noise);
    }
  }

  void settle() {
    for (int step = 0; step < tuning::kSharpSteps; ++step) {
      set_slopes(kSharp);
      follow_slopes();
    }
  }

  [[nodiscard]] std::vector<Finish> best(int keep) const {
    std::vector<Index> order;
    for (Index run = 0; run < runs_; ++run) {
      if (std::isfinite(values_[run])) {
        order.push_back(run);
      }
    }
    std::ranges::stable_sort(order, [&](Index a, Index b) { return values_[a] > values_[b]; });
    std::vector<Finish> finishes;
    for (const Index run : order) {
      if (std::ssize(finishes) < keep &&
          (finishes.empty() || values_[run] < finishes.back().value * (1 - 1e-6))) {
        finishes.push_back({point_of(run), p_.row(run).cast<double>(), values_[run]});
      }
    }
    return finishes;
  }

 private:
  void apply_normals(FloatMatrix& result, const FloatMatrix& runs, RowUse use) {
    apply(result, runs, frame_.normals(), frame_.sparse_normals, use);
  }
  void apply_planes(FloatMatrix& result, const FloatMatrix& runs, RowUse use) {
    apply(result, runs, frame_.planes(), frame_.sparse_planes, use);
  }

  void apply(FloatMatrix& result, const FloatMatrix& runs, View<const float> dense,
             const SparseRows<float>& sparse, RowUse use) {
    if (!frame_.sparse()) {
      multiply_runs(result, runs, use == RowUse::measure ? dense.t() : dense);
      return;
    }
    // Sparse products want the runs side by side in the lanes of a vector.
    FloatMatrix& from = use == RowUse::measure ? by_input_ : by_ridge_;
    FloatMatrix& to = use == RowUse::measure ? by_ridge_ : by_input_;
    from.resize(runs.cols(), kLanes);
    to.resize(result.cols(), kLanes);
    for (Index first = 0; first < runs_; first += kLanes) {
      const Index count = std::min(kLanes, runs_ - first);
      from.leftCols(count) = runs.middleRows(first, count).transpose();
      from.rightCols(kLanes - count).setZero();
      (use == RowUse::measure ? sparse_multiply : sparse_multiply_transposed)(to, sparse, from);
      result.middleRows(first, count) = to.leftCols(count).transpose();
    }
  }

  Eigen::Map<const Eigen::RowVectorXf> some_noise(Index size) {
    return {noise_.data() + random_.below(kNoiseTable), size};
  }

  void place(Index run, const Start& start) {
    const auto given_or_drawn = [&](FloatMatrix& matrix, const Vector& given) {
      if (given.size() > 0) {
        matrix.row(run) = given.cast<float>();
      } else {
        matrix.row(run) = some_noise(matrix.cols());
      }
    };
    given_or_drawn(p_, start.p);
    given_or_drawn(q_, start.q);
    make_steepest(p_.row(run), dual(problem_.norm));
    make_steepest(q_.row(run), problem_.norm);
    if (!frame_.free()) {
      positions_.row(run) = some_noise(positions_.cols());
      positions_(run, inputs_) = std::abs(positions_(run, inputs_));
      confine(run);
    }
  }

  [[nodiscard]] Vector point_of(Index run) const {
    return frame_.free() ? frame_.realise(slopes_.row(run).transpose() - frame_.middle_slopes)
                         : frame_.point_at(positions_.row(run).cast<double>());
  }

  void weigh(Index run) {
    const bool echoes = problem_.norm == Norm::l2 && values_[run] > 0 && frame_.later_kinks.empty();
    weigh_ridges(&scratch_(run, 0), &along_p_(run, 0), &along_q_(run, 0), &slopes_(run, 0),
                 frame_.middle_slopes.data(), ridges_, echoes ? self_term_ / values_[run] : 0);
  }

  void set_slopes(float sharpness) {
    sharpness_ = sharpness;
    if (!frame_.free()) {
      apply_planes(heights_, positions_, RowUse::measure);
    }
    if (!frame_.later_kinks.empty()) {
      later_bends_.setZero(runs_, ridges_);
      later_pulls_.setZero(runs_, ridges_);
      scratch_.setZero();
    }
    for (Index run = 0; run < runs_; ++run) {
      if (frame_.free()) {
        // With no position to move, a ridge leans to the side that is worth more.
        weigh(run);
        heights_.row(run) = scratch_.row(run).cwiseProduct(frame_.half_jumps.transpose());
        heights_.row(run) /= heights_.row(run).cwiseAbs().mean() + 1e-30F;
      }
      smooth_later_kinks(run);
      smooth_kinks(&slopes_(run, 0), &heights_(run, 0), frame_.middle_slopes.data(),
                   frame_.half_jumps.data(), ridges_, sharpness);
    }
    if (!frame_.later_kinks.empty()) {
      slopes_ += scratch_;
      heights_ += later_bends_;
    }
  }

  void smooth_later_kinks(Index run) {
    for (const SearchFrame::LaterKink& kink : frame_.later_kinks) {
      const float height = heights_(run, kink.ridge) - kink.offset * positions_(run, inputs_);
      const float u = height * sharpness_;
      const float root = 1 / std::sqrt(1 + u * u);
      const float bend = kink.half_jump * root * root * root;
      scratch_(run, kink.ridge) += kink.half_jump * u * root;
      later_bends_(run, kink.ridge) += bend;
      later_pulls_(run, kink.ridge) -= bend * kink.offset;
    }
  }

  // One step of the power method.
  void follow_slopes() {
    multiply_entries(scratch_.data(), slopes_.data(), along_p_.data(), scratch_.size());
    apply_normals(q_, scratch_, RowUse::combine);
    if (frame_.skip.size() > 0) {
      multiply_runs(q_, p_, frame_.skip, 1);
    }
    for (Index run = 0; run < runs_; ++run) {
      if (problem_.region.sphere()) {
        const auto position = positions_.row(run).head(inputs_);
        radial_[run] = q_.row(run).dot(position) / static_cast<float>(inputs_);
        q_.row(run) -= radial_[run] * position;
      }
      values_[run] = make_steepest(q_.row(run), problem_.norm);
    }
    apply_normals(along_q_, q_, RowUse::measure);
    if (p_.cols() == 1) {
      return;
    }
    multiply_entries(scratch_.data(), slopes_.data(), along_q_.data(), scratch_.size());
    multiply_runs(p_, scratch_, frame_.outputs);
    if (frame_.skip.size() > 0) {
      multiply_runs(p_, q_, transposed(frame_.skip), 1);
    }
    for (Index run = 0; run < runs_; ++run) {
      values_[run] = make_steepest(p_.row(run), dual(problem_.norm));
    }
    multiply_runs(along_p_, p_, transposed(frame_.outputs));
  }

  void move(float stride, float noise) {
    for (Index run = 0; run < runs_; ++run) {
      weigh(run);
    }
    multiply_entries(slopes_.data(), scratch_.data(), heights_.data(), scratch_.size());
    apply_planes(gradients_, slopes_, RowUse::combine);
    for (Index run = 0; run < runs_; ++run) {
      finish_gradient(run);
      const float size = gradients_.row(run).norm() / std::sqrt(static_cast<float>(inputs_));
      velocities_.row(run) = tuning::kMomentum * velocities_.row(run) +
                             (size > 0 ? stride / size : 0) * gradients_.row(run) +
                             stride * noise * some_noise(inputs_ + 1);
      positions_.row(run) += velocities_.row(run);
      confine(run);
    }
  }

  // Adds the terms that the planes do not carry, and drops what points out of the domain.
  void finish_gradient(Index run) {
    auto gradient = gradients_.row(run);
    const auto position = positions_.row(run);
    if (!problem_.region.bounded()) {
      if (!frame_.later_kinks.empty()) {
        gradient[inputs_] += later_pulls_.row(run).dot(scratch_.row(run));
      }
      gradient -= gradient.dot(position) / static_cast<float>(inputs_ + 1) * position;
      if (position[inputs_] <= 2 * kLeastHomogeneous) {
        gradient[inputs_] = std::max(gradient[inputs_], 0.0F);
      }
      return;
    }
    gradient[inputs_] = 0;
    if (problem_.region.kind() == Domain::Kind::box) {
      gradient = (position.array().abs() >= 1 && position.array() * gradient.array() > 0)
                     .select(0, gradient);
      return;
    }
    if (problem_.region.sphere()) {
      gradient.head(inputs_) -= radial_[run] / sharpness_ * q_.row(run);
    }
    const auto inputs = static_cast<float>(inputs_);
    const float outwards = gradient.dot(position) / inputs;
    if (problem_.region.sphere() ||
        (outwards > 0 && position.head(inputs_).squaredNorm() > 0.9999F * inputs)) {
      gradient.head(inputs_) -= outwards * position.head(inputs_);
    }
  }

  void confine(Index run) {
    auto position = positions_.row(run);
    if (!problem_.region.bounded()) {
      position[inputs_] = std::max(position[inputs_], kLeastHomogeneous);
      position *= std::sqrt(static_cast<float>(inputs_ + 1)) / position.norm();
      return;
    }
    if (problem_.region.kind() == Domain::Kind::box) {
      position = position.cwiseMax(-1).cwiseMin(1);
    } else {
      const float size = position.head(inputs_).norm() / std::sqrt(static_cast<float>(inputs_));
      position /= problem_.region.sphere() ? size : std::max(size, 1.0F);
    }
    position[inputs_] = 1;
  }

  const SearchProblem& problem_;
  const SearchFrame& frame_;
  Random& random_;
  Index runs_;
  Index ridges_;
  Index inputs_;
  float self_term_;
  float sharpness_ = 1;
  FloatVector noise_;  ///< drawn once, and read from random places
  FloatMatrix positions_;
  FloatMatrix velocities_;
  FloatMatrix gradients_;
  FloatMatrix p_;
  FloatMatrix q_;
  FloatMatrix along_p_;  ///< <outputs_j, p>
  FloatMatrix along_q_;  ///< <normal_j, q>
  FloatMatrix slopes_;
  FloatMatrix heights_;  ///< and, once the slopes are set, their derivatives
  FloatMatrix scratch_;
  FloatMatrix later_bends_;  ///< the later kinks' part in the derivatives by height
  FloatMatrix later_pulls_;  ///< and by h
  FloatMatrix by_input_;     ///< a column for each of some runs, for sparse products
  FloatMatrix by_ridge_;
  FloatVector values_;
  FloatVector radial_;  ///< on the sphere, the part of J' p along the position
};

}  // namespace

std::vector<Finish> anneal(const SearchProblem& problem, const SearchFrame& frame,
                           const std::vector<Start>& starts, const AnnealingPlan& schedule,
                           int keep, Random& random, const std::function<bool()>& stop) {
  BatchedAscent ascent(problem, frame, starts, schedule.self_term, random);
  const int held_steps = frame.free() ? 0 : static_cast<int>(schedule.steps * schedule.hold);
  // A short schedule has as far to go.
  const double pace = std::max(tuning::kLeastPace, tuning::kAscentDistance / schedule.steps);
  for (int step = 0; step < schedule.steps; ++step) {
    if (stop()) {
      return {};
    }
    const double progress = (step + 1.0) / schedule.steps;
    const double width =
        schedule.first_width * std::pow(schedule.last_width / schedule.first_width, progress);
    ascent.step(static_cast<float>(width), static_cast<float>(pace * width),
                static_cast<float>(schedule.noise * (1 - progress)), step >= held_steps);
  }
  ascent.settle();
  return ascent.best(keep);
}

}  // namespace kinkbound::witness
