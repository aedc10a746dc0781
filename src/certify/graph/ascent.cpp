#include "certify/graph/ascent.hpp"

#include "base/narrow.hpp"
#include "certify/graph/ascent_passes.hpp"
#include "certify/graph/cost.hpp"

namespace kinkbound {
namespace {

/// What a step costs beside its arithmetic, in multiplications.
constexpr double kLeastStepWork = 1e5;
/// On open sides, starts lie at these powers of two times the distance of the first kinks.
constexpr double kLeastOctave = -3;
constexpr double kOctaves = 9;
/// Elsewhere their warmth is one of these powers of two.
constexpr double kColdestOctave = -7;
constexpr double kWarmthOctaves = 7.5;
/// With fewer open sides, the distance from the origin is too much of a point's freedom to hold.
constexpr double kLeastSidesToHold = 9;

/// A climb has a hot and a cold phase. In each, these fall geometrically from one value to the
/// next. They are shares of the typical change of a pre-activation, and of an input.
constexpr std::array kSmoothings = {0.6, 0.05, 0.004};
constexpr std::array kStepSizes = {0.3, 0.015, 0.002};
constexpr double kHotShare = 0.7;
/// The share of the cold phase over which the lean falls to 0.
constexpr double kLeaningShare = 2.0 / 3;
constexpr int kStepsPerMeasure = 5;

/// Uniform on [-1, 1].
Vector uniform_noise(Index size, Random& random) {
  Vector values(size);
  std::uint64_t bits = 0;
  for (Index k = 0; k < size; ++k, bits >>= 16) {
    bits = k % 4 == 0 ? random.bits() : bits;
    values[k] = (static_cast<double>(bits & 0xffff) + 0.5) * 0x1p-15 - 1;
  }
  return values;
}

template <typename T>
class AscentIn : public BatchedAscent {
  using Row = ColumnNumbers<T>;
  using Column = Eigen::Matrix<T, -1, 1>;

 public:
  AscentIn(const proof::GraphProblem& problem, const proof::Ranges& ranges, bool on_sphere,
           Index width, Random& random)
      : problem_(problem),
        space_(problem),
        on_sphere_(on_sphere),
        width_(width),
        passes_(problem, space_, on_sphere, width),
        places_(passes_.places()),
        open_(space_.open.cast<T>()),
        open_sides_(open_.sum()),
        least_(space_.least.cast<T>()),
        most_(space_.most.cast<T>()),
        spreads_(problem.size()) {
    measure_spreads(ranges, random);
  }

  [[nodiscard]] Index width() const override { return width_; }

  [[nodiscard]] double step_work() const override {
    constexpr double kWorkPerSmoothUnit = 50;
    double work = pass_work(space_.value_nodes);
    for (const GraphNode& node : problem_.nodes) {
      const bool smooth = node.has_units() && problem_.has_smooth_units;
      work += smooth ? kWorkPerSmoothUnit * static_cast<double>(node.size()) : 0;
    }
    return kLeastStepWork + 4 * static_cast<double>(width_) * work;
  }

  Candidate random_start(const FloatMatrix& outputs, Random& random) const override {
    Candidate start;
    start.place = uniform_noise(places_.rows(), random);
    if (open_sides_ > 0) {
      stretch(start, typical_size_ * std::exp2(kLeastOctave + kOctaves * random.uniform()));
    } else {
      start.warmth = std::exp2(kColdestOctave + kWarmthOctaves * random.uniform());
    }
    if (problem_.domain.radius() > 0) {
      const double share = std::pow(random.uniform(), 1.0 / static_cast<double>(places_.rows()));
      start.place *= share / start.place.norm();
    }
    start.output = outputs.cols() > 0
                       ? Vector(outputs.cast<double>() * uniform_noise(outputs.cols(), random))
                       : uniform_noise(problem_.outputs(), random);
    return start;
  }

  void take_after(Candidate& candidate, const Candidate& parent, Random& random) const override {
    const double change = 2 * random.uniform() - 1;
    if (open_sides_ == 0) {
      candidate.warmth = parent.warmth * std::exp2(change);
      return;
    }
    const double ratio = space_.open.cwiseProduct(parent.place).norm() /
                         space_.open.cwiseProduct(candidate.place).norm();
    stretch(candidate, std::isnormal(ratio) ? ratio * std::exp2(change * change * change) : 1);
  }

  [[nodiscard]] Vector point_of(const Candidate& candidate) const override {
    return space_.point(candidate.place);
  }

  void begin(std::vector<Candidate> batch, int steps) override {
    batch_ = std::move(batch);
    for (Index c = 0; c < width_; ++c) {
      places_.col(c) = batch_[c].place.template cast<T>();
      passes_.outputs().col(c) = batch_[c].output.template cast<T>();
    }
    project();
    radii_ = open_lengths();
    velocity_.setZero(places_.rows(), width_);
    squares_.setZero(places_.rows(), width_);
    steps_ = steps;
    step_ = 0;
  }

  [[nodiscard]] bool climbing() const override { return step_ < steps_; }

  void step() override {
    const double done = step_ / std::max(steps_ - 1.0, 1.0);
    const bool cold = done > kHotShare;
    const double phase_done = cold ? (done - kHotShare) / (1 - kHotShare) : done / kHotShare;
    Row smoothings(width_);
    Row step_sizes(width_);
    for (Index c = 0; c < width_; ++c) {
      const double skipped = cold ? 0 : batch_[c].head_start;
      const auto now = [&](const std::array<double, 3>& ends) {
        const double* from = &ends[cold ? 1 : 0];
        return from[0] * std::pow(from[1] / from[0], skipped + (1 - skipped) * phase_done);
      };
      smoothings[c] = static_cast<T>(batch_[c].warmth * now(kSmoothings));
      step_sizes[c] = static_cast<T>(now(kStepSizes));
    }
    const double lean = cold ? std::max(1 - phase_done / kLeaningShare, 0.0) : 1;
    evaluate(smoothings, static_cast<T>(step_ == 0 ? 0 : lean));
    if (step_ == 0) {
      passes_.pull_adjoints();
    }
    passes_.push_tangents(true);
    move(passes_.pull_adjoints_and_gradient(), step_sizes, cold);
    ++step_;
    if (cold && (steps_ - step_) % kStepsPerMeasure == 0) {
      measure();
    }
  }

  void measure() override {
    passes_.evaluate([](Index /*index*/, const MatrixOf<T>& /*values*/) { return Smoothing<T>(); });
    Row slopes;
    for (int power_step = 0; power_step < (step_ == 0 ? 2 : 1); ++power_step) {
      passes_.pull_adjoints();
      slopes = passes_.push_tangents(false);
    }
    for (Index c = 0; c < width_; ++c) {
      if (slopes[c] > batch_[c].slope && std::isfinite(slopes[c])) {
        batch_[c].slope = slopes[c];
        batch_[c].place = places_.col(c).template cast<double>();
        batch_[c].output = passes_.outputs().col(c).template cast<double>();
      }
    }
  }

  [[nodiscard]] const std::vector<Candidate>& steepest() const override { return batch_; }

 private:
  void stretch(Candidate& candidate, double factor) const {
    candidate.place.array() *= 1 + space_.open.array() * factor - space_.open.array();
  }

  /// Sets each unit's spread from the places, and returns the first node that has units.
  Index sample_spreads(double& mean_offset) {
    Index first = 0;
    passes_.evaluate([&](Index index, const MatrixOf<T>& values) {
      const Column means = values.rowwise().mean();
      Column& spreads = spreads_[index];
      spreads = width_ == 1 ? Column(values.cwiseAbs() / 2)
                            : Column((values.colwise() - means).cwiseAbs().rowwise().mean() * 1.25);
      if (first == 0 && spreads.maxCoeff() > 0) {
        first = index;
        mean_offset = means.cwiseAbs().mean();
      }
      return Smoothing<T>();
    });
    return first;
  }

  /// How much each pre-activation varies over the domain, or on R^d at the scale of the first
  /// kinks.
  void measure_spreads(const proof::Ranges& ranges, Random& random) {
    for (Index c = 0; c < width_; ++c) {
      places_.col(c) = uniform_noise(places_.rows(), random).template cast<T>();
    }
    project();
    double offset = 0;
    const Index first = sample_spreads(offset);
    const double change = first > 0 ? spreads_[first].mean() : 0;
    const bool unbounded = problem_.domain.kind() == Domain::Kind::all;
    double reach = 1;
    if (unbounded) {
      const double size = (offset + (problem_.homogeneous ? 0 : 0.5)) / change;
      typical_size_ = std::isnormal(size) ? size : 1;
      places_ *= static_cast<T>(4 * typical_size_);
      sample_spreads(offset);
    } else if (open_sides_ == 0 && first > 0) {
      // Random points move a unit far less than the domain can.
      double widths = 0;
      for (Index unit = problem_.first_unit[first]; unit < problem_.first_unit[first + 1]; ++unit) {
        widths += ranges.units[unit].range.high - ranges.units[unit].range.low;
      }
      reach = widths / 2 / static_cast<double>(spreads_[first].size()) / change;
      reach = std::isnormal(reach) ? reach : std::sqrt(static_cast<double>(places_.rows()));
    }
    for (Index index = 1; index < problem_.size(); ++index) {
      Column& spreads = spreads_[index];
      // A few points say little of any one unit.
      const T mean = spreads.size() > 0 ? spreads.mean() + std::numeric_limits<T>::min() : 0;
      const Index units = problem_.first_unit[index + 1] - problem_.first_unit[index];
      spreads = (spreads.array() + mean) * static_cast<T>(reach);
      for (Index j = 0; j < units && open_sides_ == 0; ++j) {
        spreads[j] = ranges.units[problem_.first_unit[index] + j].stable() ? 0 : spreads[j];
      }
    }
  }

  /// With open sides a point can be at any distance, so the smoothing follows the size of its
  /// pre-activations.
  void evaluate(const Row& smoothings, T lean) {
    Row columns = smoothings;
    passes_.evaluate([&](Index index, const MatrixOf<T>& values) {
      if (open_sides_ > 0) {
        const auto size = [u = values.data()](Index /*row*/, Index k) { return std::abs(u[k]); };
        columns = smoothings * column_sums(values, size) / spreads_[index].sum();
      }
      return Smoothing<T>{spreads_[index].data(), columns.data(), lean};
    });
  }

  /// For each column, the sum of left * right over the open sides.
  Row open_products(const MatrixOf<T>& left, const MatrixOf<T>& right) const {
    return column_sums(left, [a = left.data(), b = right.data(), open = open_.data()](
                                 Index row, Index k) { return open[row] * a[k] * b[k]; });
  }
  [[nodiscard]] Row open_lengths() const {
    return open_products(places_, places_).sqrt() + std::numeric_limits<T>::min();
  }

  /// Adds factors * places to `batch` on the open sides.
  void add_radially(MatrixOf<T>& batch, const Row& factors) {
    for_each_entry(batch, [to = batch.data(), place = places_.data(), open = open_.data(),
                           factor = factors.data()](Index row, Index c, Index k) {
      to[k] += open[row] * factor[c] * place[k];
    });
  }

  void project() {
    if (problem_.domain.kind() == Domain::Kind::box) {
      for_each_entry(places_, [place = places_.data(), least = least_.data(), most = most_.data()](
                                  Index row, Index /*column*/, Index k) {
        const T raised = place[k] < least[row] ? least[row] : place[k];
        place[k] = raised > most[row] ? most[row] : raised;
      });
    } else if (problem_.domain.radius() > 0) {
      const Row lengths = places_.colwise().norm();
      scale_columns<T>(places_,
                       lengths.max(on_sphere_ ? std::numeric_limits<T>::min() : 1).inverse());
    }
  }

  /// Adam, on gradients that are first brought to one size. Left to itself, a long climb drifts
  /// outwards until the biases vanish, so a hot point keeps its distance from the origin.
  void move(MatrixOf<T>& gradient, const Row& step_sizes, bool cold) {
    constexpr T kVelocityDecay = 0.8;
    constexpr T kSquareDecay = 0.95;
    const bool holds = open_sides_ >= kLeastSidesToHold && !cold;
    if (holds) {
      add_radially(gradient, -open_products(gradient, places_) / radii_ / radii_);
    }
    steepest_columns(gradient, Norm::l2);
    const auto count = static_cast<T>(places_.rows());
    const Row sizes = radii_ / std::sqrt(std::max<T>(open_sides_, 1));
    const T weight = std::max<T>(1 - kSquareDecay, 1 / (static_cast<T>(step_) + 1));
    // A ball has no axes of its own, so there all coordinates get one scale.
    const bool round = problem_.domain.radius() > 0;
    const T own_share = round ? 0 : 1;
    const T floor = round ? 1 : (open_sides_ > 0 ? T{0.1} : T{1e-4}) / count;
    for_each_entry(places_,
                   [=, place = places_.data(), slope = gradient.data(), velocity = velocity_.data(),
                    square = squares_.data(), open = open_.data(), size = sizes.data(),
                    step_size = step_sizes.data()](Index row, Index c, Index k) {
                     const T pull = std::abs(slope[k]) <= 2 ? slope[k] : 0;
                     velocity[k] = kVelocityDecay * velocity[k] + (1 - kVelocityDecay) * pull;
                     square[k] = (1 - weight) * square[k] + weight * pull * pull;
                     place[k] += step_size[c] * (open[row] * size[c] + (1 - open[row])) *
                                 velocity[k] / std::sqrt(own_share * square[k] + floor);
                   });
    if (holds) {
      add_radially(places_, radii_ / open_lengths() - 1);
    } else if (open_sides_ > 0) {
      radii_ = open_lengths();
    }
    project();
  }

  const proof::GraphProblem& problem_;
  AscentSpace space_;
  bool on_sphere_;
  Index width_;
  AscentPasses<T> passes_;
  MatrixOf<T>& places_;
  Column open_;
  T open_sides_;
  Column least_;
  Column most_;
  std::vector<Column> spreads_;
  double typical_size_ = 1;

  std::vector<Candidate> batch_;
  Row radii_;
  MatrixOf<T> velocity_;
  MatrixOf<T> squares_;
  int steps_ = 0;
  int step_ = 0;
};

}  // namespace

std::unique_ptr<BatchedAscent> BatchedAscent::make(const proof::GraphProblem& problem,
                                                   const proof::Ranges& ranges, bool on_sphere,
                                                   Random& random) {
  // Beyond this depth, or size of the inputs, values may leave the range of float32.
  constexpr Index kMostFloatNodes = 64;
  constexpr double kWidestFloatInputs = 0x1p20;
  constexpr double kLargeGraph = 1e6;
  constexpr double kHugeGraph = 1e8;
  const Domain& domain = problem.domain;
  const double extent = domain.kind() == Domain::Kind::box
                            ? (domain.upper() - domain.lower()).maxCoeff()
                            : (domain.radius() > 0 ? domain.radius() : 1);
  // A graph that large is convolutional, and one image gives its products enough columns.
  const double work = pass_work(problem);
  const Index few = 4 * work < kHugeGraph ? kLanes : std::max(std::lround(kHugeGraph / work), 1L);
  const Index width = work > kLargeGraph ? few : 2 * kLanes;
  if (fits_float(problem) && (problem.size() <= kMostFloatNodes || pass_work(problem) > 1e9) &&
      extent < kWidestFloatInputs && extent > 1 / kWidestFloatInputs) {
    return std::make_unique<AscentIn<float>>(problem, ranges, on_sphere, width, random);
  }
  return std::make_unique<AscentIn<double>>(problem, ranges, on_sphere, width, random);
}

}  // namespace kinkbound
