#include "certify/graph/ascent.hpp"

#include "base/narrow.hpp"
#include "base/simd.hpp"
#include "certify/graph/ascent_space.hpp"
#include "certify/graph/batch.hpp"
#include "certify/graph/cost.hpp"

namespace kinkbound {
namespace {

/// What a step costs beside its arithmetic, in multiplications.
constexpr double kLeastStepWork = 1e5;
/// On R^d starts lie at these powers of two times the distance of the first kinks.
constexpr double kLeastOctave = -1.5;
constexpr double kLeastVastOctave = -3.5;
constexpr double kOctaves = 9;
/// The share of a climb after which its points are measured.
constexpr double kMeasuredFrom = 0.7;

/// The pre-activations of one node for a batch, and what the ascent needs of its units there.
template <typename T>
struct UnitBlock {
  Index count;
  Index width;
  /// Pre-activations in, values out.
  T* values;
  T* slopes;
  /// The derivative of the smoothed slope.
  T* bends;
  /// A unit's smoothing in a column is the product of these.
  const T* spreads;
  const T* column_smoothing;
};

/// For one kink at 0. The step from `left` to `right` is smoothed to u / sqrt(u^2 + smoothing^2).
template <typename T>
[[gnu::always_inline]] inline void smooth_kinks_as(const UnitBlock<T>& block, T left, T right) {
  constexpr T kLeastSquare = std::is_same_v<T, float> ? 1e-24 : 1e-200;
  const T middle = (left + right) / 2;
  const T half = (right - left) / 2;
  for (Index j = 0; j < block.count; ++j) {
    T* __restrict values = block.values + j * block.width;
    T* __restrict slopes = block.slopes + j * block.width;
    T* __restrict bends = block.bends + j * block.width;
    const T spread = block.spreads[j];
    for (Index c = 0; c < block.width; ++c) {
      const T u = values[c];
      const T smoothing = spread * block.column_smoothing[c];
      const T inverse = 1 / std::sqrt(u * u + smoothing * smoothing + kLeastSquare);
      slopes[c] = middle + half * u * inverse;
      bends[c] = half * (smoothing * inverse) * (smoothing * inverse) * inverse;
      values[c] = u * (u > 0 ? right : left);
    }
  }
}

KINKBOUND_VECTORISED void smooth_kinks(const UnitBlock<float>& block, float left, float right) {
  smooth_kinks_as(block, left, right);
}

void smooth_kinks(const UnitBlock<double>& block, double left, double right) {
  const auto step = [&](double u) { return u > 0 ? right : left; };
  for (Index k = 0; k < block.count * block.width; ++k) {
    const double u = block.values[k];
    const double smoothing =
        block.spreads[k / block.width] * block.column_smoothing[k % block.width];
    const double length = std::hypot(u, smoothing);
    const double share = smoothing > 0 ? smoothing / length : 0;
    block.slopes[k] = smoothing > 0 ? (left + right + (right - left) * u / length) / 2 : step(u);
    block.bends[k] = smoothing > 0 ? (right - left) / 2 * share * share / length : 0;
    block.values[k] = u * step(u);
  }
}

/// Tanh and the sigmoid need no smoothing. Their second derivative follows from the value.
template <typename T>
void evaluate_logistic(const UnitBlock<T>& block, const Activation& activation) {
  constexpr Index kRun = 256;
  const bool is_tanh = activation.kind() == Activation::Kind::tanh;
  std::array<double, kRun> points{};
  std::array<double, kRun> values{};
  std::array<double, kRun> slopes{};
  for (Index first = 0; first < block.count * block.width; first += kRun) {
    const Index count = std::min(kRun, block.count * block.width - first);
    std::copy_n(block.values + first, count, points.begin());
    proof::logistic_at(activation, points.data(), count, values.data(), slopes.data());
    for (Index k = 0; k < count; ++k) {
      // Subnormal floats are slow.
      const double slope = slopes[k] > 1e-12 ? slopes[k] : 1e-12;
      block.values[first + k] = static_cast<T>(values[k] + 1e-12);
      block.slopes[first + k] = static_cast<T>(slope);
      block.bends[first + k] = static_cast<T>(slope * ((is_tanh ? 0 : 1) - 2 * values[k]));
    }
  }
}

/// For any activation, by differences over the smoothing's width.
template <typename T>
void smooth_by_differences(const UnitBlock<T>& block, const GraphNode& node) {
  constexpr double kLeastSmoothStep = 1e-3;
  for (Index j = 0; j < block.count; ++j) {
    const Activation& activation = node.activation(j);
    for (Index c = 0, k = j * block.width; c < block.width; ++c, ++k) {
      const double u = block.values[k];
      const double value = activation(u);
      double step = 2 * block.spreads[j] * block.column_smoothing[c];
      block.values[k] = static_cast<T>(value);
      if (step == 0) {
        block.slopes[k] = static_cast<T>(activation.slope(u));
        block.bends[k] = 0;
        continue;
      }
      step = activation.is_piecewise_linear() ? step : std::max(step, kLeastSmoothStep);
      const double after = (activation(u + step) - value) / step;
      const double before = (value - activation(u - step)) / step;
      block.slopes[k] = static_cast<T>((after + before) / 2);
      block.bends[k] = static_cast<T>((after - before) / step);
    }
  }
}

/// Makes each column the vector of length 1 in `norm` that it has the largest product with, and
/// returns those products.
template <typename T>
Eigen::Array<T, 1, -1> steepest_columns(MatrixOf<T>& columns, Norm norm) {
  using Row = Eigen::Array<T, 1, -1>;
  Row largest = Row::Constant(columns.cols(), std::numeric_limits<T>::min());
  Row lengths = Row::Zero(columns.cols());
  for (const auto& row : columns.rowwise()) {
    largest = largest.max(row.array().abs());
  }
  const Row inverse = largest.inverse();
  for (auto row : columns.rowwise()) {
    if (norm == Norm::l2) {
      lengths += (row.array() *= inverse).square();
    } else if (norm == Norm::linf) {
      lengths += row.array().abs();
      row = (row.array() < 0).select(-1, Row::Ones(columns.cols()));
    } else {
      const auto first_largest = row.array().abs() == largest && lengths == 0;
      row = first_largest.select(row.array() * inverse, 0);
      lengths += row.array().abs();
    }
  }
  if (norm == Norm::l2) {
    lengths = lengths.sqrt();
    columns.array().rowwise() *= (lengths + std::numeric_limits<T>::epsilon()).inverse();
  }
  return norm == Norm::linf ? lengths : Row(lengths * largest);
}

template <typename T>
class AscentIn : public BatchedAscent {
  using Row = Eigen::Array<T, 1, -1>;
  using Column = Eigen::Matrix<T, -1, 1>;

 public:
  AscentIn(const proof::GraphProblem& problem, const proof::Ranges& ranges, bool on_sphere,
           Index width, Random& random)
      : problem_(problem),
        space_(problem),
        on_sphere_(on_sphere),
        unbounded_(problem.domain.kind() == Domain::Kind::all),
        width_(width),
        values_(space_.value_nodes),
        tangents_(space_.tangent_nodes),
        slopes_(problem.size()),
        bends_(problem.size()),
        spreads_(problem.size()),
        places_(space_.value_nodes[0].size(), width) {
    values_.resize(width);
    tangents_.resize(width);
    for (const GraphNode& node : problem.nodes) {
      biases_.emplace_back(node.bias.cast<T>());
    }
    measure_spreads(ranges, random);
  }

  [[nodiscard]] Index width() const override { return width_; }

  [[nodiscard]] double step_work() const override {
    const double saved = space_.wide_layer == nullptr
                             ? 0
                             : static_cast<double>(space_.wide_layer->size() - space_.basis.size());
    // A unit that is smoothed by differences takes three calls of its activation.
    double smooth = 0;
    for (const GraphNode& node : problem_.nodes) {
      const bool slow = node.has_units() && !proof::is_homogeneous(node.activation(0)) &&
                        !proof::is_logistic(node.activation(0));
      smooth += slow ? 300 * static_cast<double>(node.size()) : 0;
    }
    return kLeastStepWork +
           4 * static_cast<double>(width_) * (pass_work(problem_) - saved + smooth);
  }

  std::vector<Candidate> random_starts(const FloatMatrix& outputs, Random& random) override {
    std::vector<Candidate> batch(width_, {0, {}, {}});
    for (Candidate& candidate : batch) {
      candidate.place = noise(places_.rows(), random);
      if (unbounded_) {
        candidate.place *= typical_size_ * std::exp2(kLeastOctave + kOctaves * random.uniform());
      } else if (space_.vast.size() > 0) {
        const double stretch = std::exp2(kLeastVastOctave + kOctaves * random.uniform());
        candidate.place.array() *= 1 + (stretch - 1) * space_.vast.array();
      } else if (problem_.domain.radius() > 0) {
        const double share = std::pow(random.uniform(), 1.0 / static_cast<double>(places_.rows()));
        candidate.place *= share / candidate.place.norm();
      }
      candidate.output = outputs.cols() > 0
                             ? Vector(outputs.cast<double>() * noise(outputs.cols(), random))
                             : noise(problem_.outputs(), random);
    }
    return batch;
  }

  void measure(std::vector<Candidate>& batch) override {
    load(batch);
    for (Candidate& candidate : batch) {
      candidate.slope = -1;
    }
    keep_steeper(batch, 2);
  }

  void climb(std::vector<Candidate>& batch, const AscentSchedule& schedule,
             const std::function<bool()>& stop) override {
    constexpr int kStepsPerMeasure = 4;
    load(batch);
    MatrixOf<T> velocity = MatrixOf<T>::Zero(places_.rows(), width_);
    MatrixOf<T> squares = velocity;
    for (int step = 0; step < schedule.steps && !stop(); ++step) {
      const double done = step / std::max(schedule.steps - 1.0, 1.0);
      const auto between = [&](const std::pair<double, double>& ends) {
        return static_cast<T>(ends.first * std::pow(ends.second / ends.first, done));
      };
      evaluate(between(schedule.smoothing));
      if (step == 0) {
        pull_adjoints();
      }
      push_tangents(true);
      pull_adjoints_and_gradient();
      move(velocity, squares, step, between(schedule.step_size));
      if (done > kMeasuredFrom && (schedule.steps - 1 - step) % kStepsPerMeasure == 0) {
        keep_steeper(batch, 1);
      }
    }
  }

  void shake(Candidate& candidate, double share, Random& random) const override {
    const double size = problem_.domain.kind() == Domain::Kind::box
                            ? 1
                            : candidate.place.norm() / std::sqrt(candidate.place.size() + 0.0);
    candidate.place += share * size * noise(candidate.place.size(), random);
  }

  [[nodiscard]] Vector point_of(const Candidate& candidate) const override {
    return space_.point(candidate.place);
  }

 private:
  /// Uniform on [-1, 1].
  static Vector noise(Index size, Random& random) {
    Vector values(size);
    std::uint64_t bits = 0;
    for (Index k = 0; k < size; ++k, bits >>= 16) {
      bits = k % 4 == 0 ? random.bits() : bits;
      values[k] = (static_cast<double>(bits & 0xffff) + 0.5) * 0x1p-15 - 1;
    }
    return values;
  }

  /// How much each pre-activation varies over the domain, or on R^d at the scale of the first
  /// kinks.
  void measure_spreads(const proof::Ranges& ranges, Random& random) {
    for (Index c = 0; c < width_; ++c) {
      places_.col(c) = noise(places_.rows(), random).template cast<T>();
    }
    project();
    const auto sample = [&](Index index) {
      const MatrixOf<T>& block = values_[index];
      spreads_[index].resize(block.rows());
      for (Index j = 0; j < block.rows(); ++j) {
        spreads_[index][j] = (block.row(j).array() - block.row(j).mean()).abs().maxCoeff() / 2;
      }
      // A few points say little of any one unit.
      if (width_ < kLanes) {
        spreads_[index].setConstant(width_ == 1 ? block.cwiseAbs().mean() / 2
                                                : spreads_[index].mean());
      }
    };
    if (unbounded_) {
      double biases = 0;
      double changes = 0;
      pass_values([&](Index index) {
        sample(index);
        if (changes == 0) {
          biases = Column(values_[index].rowwise().mean()).cwiseAbs().mean() +
                   (problem_.homogeneous ? 0 : 0.5);
          changes = spreads_[index].mean();
        }
        smooth(index, Row::Zero(width_));
      });
      typical_size_ = std::isnormal(biases / changes) ? biases / changes : 1;
      places_ *= static_cast<T>(8 * typical_size_);
    }
    pass_values([&](Index index) {
      sample(index);
      smooth(index, Row::Zero(width_));
      const T least = spreads_[index].maxCoeff() * std::numeric_limits<T>::epsilon() *
                      std::numeric_limits<T>::epsilon();
      for (Index j = 0; j < spreads_[index].size(); ++j) {
        const proof::UnitBounds& unit = ranges.units[problem_.first_unit[index] + j];
        T& spread = spreads_[index][j];
        spread = unit.stable() && !unbounded_
                     ? 0
                     : std::max({spread, least, std::numeric_limits<T>::min()});
      }
    });
  }

  void load(const std::vector<Candidate>& batch) {
    outputs_.resize(problem_.outputs(), width_);
    for (Index c = 0; c < width_; ++c) {
      places_.col(c) = batch[c].place.template cast<T>();
      outputs_.col(c) = batch[c].output.template cast<T>();
    }
    project();
  }

  void project() {
    if (problem_.domain.kind() == Domain::Kind::box) {
      for (Index k = 0; k < places_.rows(); ++k) {
        places_.row(k) = places_.row(k)
                             .cwiseMax(static_cast<T>(space_.least[k]))
                             .cwiseMin(static_cast<T>(space_.most[k]));
      }
    } else if (!unbounded_) {
      const Row lengths = places_.colwise().norm();
      places_.array().rowwise() /= lengths.max(on_sphere_ ? std::numeric_limits<T>::min() : 1);
    }
  }

  /// Calls activate(node) wherever pre-activations must become values.
  template <typename Activate>
  void pass_values(const Activate& activate) {
    values_[0] = places_;
    if (space_.scales.size() > 0) {
      values_[0] =
          (space_.scales.cast<T>().asDiagonal() * places_).colwise() + space_.origin.cast<T>();
    }
    for (Index index = 1; problem_.first_unit[index] < problem_.units(); ++index) {
      values_.pull(index);
      values_[index].colwise() += biases_[index];
      if (problem_.nodes[index].has_units()) {
        activate(index);
      }
    }
  }

  void smooth(Index index, const Row& smoothing) {
    const GraphNode& node = problem_.nodes[index];
    slopes_[index].resize(node.size(), width_);
    bends_[index].resize(node.size(), width_);
    const UnitBlock<T> block{node.size(),           width_,
                             values_[index].data(), slopes_[index].data(),
                             bends_[index].data(),  spreads_[index].data(),
                             smoothing.data()};
    const Activation& first = node.activations[0];
    if (node.activations.size() == 1 && proof::is_homogeneous(first)) {
      smooth_kinks(block, static_cast<T>(first.slopes().front()),
                   static_cast<T>(first.slopes().back()));
    } else if (node.activations.size() == 1 && proof::is_logistic(first)) {
      evaluate_logistic(block, first);
    } else {
      smooth_by_differences(block, node);
    }
  }

  /// On R^d a point can be at any distance, so the smoothing follows its pre-activations' size.
  void evaluate(T smoothing) {
    pass_values([&](Index index) {
      Row sizes = Row::Ones(width_);
      if ((unbounded_ || space_.vast.size() > 0) && smoothing > 0) {
        Row sums = Row::Zero(width_);
        for (Index j = 0; j < values_[index].rows(); ++j) {
          sums += values_[index].row(j).array().abs();
        }
        sizes = sums / spreads_[index].sum();
      }
      smooth(index, smoothing * sizes);
    });
  }

  /// From the input directions to the output directions. With `for_gradient`, each bend is
  /// multiplied by its tangent.
  Row push_tangents(bool for_gradient) {
    for (Index index = 1; index < problem_.size(); ++index) {
      tangents_.pull(index);
      if (problem_.nodes[index].has_units()) {
        if (for_gradient) {
          bends_[index].array() *= tangents_[index].array();
        }
        tangents_[index].array() *= slopes_[index].array();
      }
    }
    outputs_ = tangents_.output();
    return steepest_columns(outputs_, dual(problem_.lines.output_norm()));
  }

  template <typename AtNode>
  void pull_adjoints_with(const AtNode& at_node) {
    tangents_.output() = outputs_;
    for (Index index = problem_.size() - 1; index > 0; --index) {
      at_node(index);
      if (problem_.nodes[index].has_units()) {
        tangents_[index].array() *= slopes_[index].array();
      }
      tangents_.push(index);
    }
    if (on_sphere_) {
      const Row along = (tangents_[0].array() * places_.array()).colwise().sum();
      tangents_[0].array() -= places_.array().rowwise() * along;
    }
    const auto scale = [&] {
      if (problem_.lines.is_scaled()) {
        tangents_[0].array().colwise() *= problem_.lines.input_scales().array().template cast<T>();
      }
    };
    scale();
    steepest_columns(tangents_[0], problem_.lines.input_norm());
    scale();
  }

  void pull_adjoints() {
    pull_adjoints_with([](Index /*index*/) {});
  }

  /// Leaves the gradient in values_[0].
  void pull_adjoints_and_gradient() {
    values_.output().setZero();
    pull_adjoints_with([&](Index index) {
      if (problem_.nodes[index].has_units()) {
        values_[index].array() = values_[index].array() * slopes_[index].array() +
                                 bends_[index].array() * tangents_[index].array();
      }
      values_.push(index);
    });
  }

  /// Adam, on gradients that are first brought to one size.
  void move(MatrixOf<T>& velocity, MatrixOf<T>& squares, int step, T step_size) {
    constexpr T kVelocityDecay = 0.6;
    constexpr T kSquareDecay = 0.9;
    constexpr T kDampingOnOpenSides = 0.1;
    MatrixOf<T>& gradient = values_[0];
    if (space_.scales.size() > 0) {
      gradient = space_.scales.cast<T>().asDiagonal() * gradient;
    }
    steepest_columns(gradient, Norm::l2);
    gradient = gradient.array().isFinite().select(gradient, 0);
    velocity = kVelocityDecay * velocity + (1 - kVelocityDecay) * gradient;
    const T weight = std::max<T>(1 - kSquareDecay, 1 / (step + T{1}));
    squares = (1 - weight) * squares + weight * gradient.cwiseAbs2();
    const auto count = static_cast<T>(places_.rows());
    if (space_.vast.size() > 0) {
      const Column vast = space_.vast.cast<T>();
      const Row sizes = (vast.asDiagonal() * places_).colwise().norm() / std::sqrt(vast.sum());
      for (Index k = 0; k < places_.rows(); ++k) {
        places_.row(k).array() += step_size * (1 + vast[k] * (sizes - 1)) *
                                  velocity.row(k).array() *
                                  (squares.row(k).array() + kDampingOnOpenSides / count).rsqrt();
      }
    } else if (problem_.domain.kind() == Domain::Kind::box) {
      places_.array() += step_size * velocity.array() * (squares.array() + T{1e-6} / count).rsqrt();
    } else if (unbounded_) {
      const Row sizes = step_size * places_.colwise().norm() / std::sqrt(count);
      places_.array() +=
          (velocity.array() * (squares.array() + kDampingOnOpenSides / count).rsqrt()).rowwise() *
          sizes;
    } else {
      places_ += step_size * velocity;
    }
    project();
  }

  void keep_steeper(std::vector<Candidate>& batch, int power_steps) {
    evaluate(0);
    Row slopes;
    for (int step = 0; step < power_steps; ++step) {
      pull_adjoints();
      slopes = push_tangents(false);
    }
    for (Index c = 0; c < width_; ++c) {
      if (slopes[c] > batch[c].slope && std::isfinite(slopes[c])) {
        batch[c] = {slopes[c], places_.col(c).template cast<double>(),
                    outputs_.col(c).template cast<double>()};
      }
    }
  }

  const proof::GraphProblem& problem_;
  AscentSpace space_;
  bool on_sphere_;
  bool unbounded_;
  Index width_;
  /// On the way back these hold the gradient in x, and the adjoints.
  GraphBatch<T> values_;
  GraphBatch<T> tangents_;
  std::vector<Column> biases_;
  std::vector<MatrixOf<T>> slopes_;
  std::vector<MatrixOf<T>> bends_;
  std::vector<Column> spreads_;
  MatrixOf<T> places_;
  MatrixOf<T> outputs_;
  double typical_size_ = 1;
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
