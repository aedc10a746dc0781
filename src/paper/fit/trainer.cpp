#include "paper/fit/trainer.hpp"

#include <numbers>
#include <numeric>

#include "base/require.hpp"
#include "paper/fit/contraction.hpp"
#include "paper/fit/moments.hpp"
#include "paper/fit/pass.hpp"

namespace kinkbound::fitting {
namespace {

constexpr double kPeakRate = 0.7;
/// Faster biases push kinks out of the data, from where they do not return.
constexpr float kBiasRateShare = 0.05F;
constexpr float kSharpnessRateShare = 0.02F;
constexpr float kMostLogSharpness = 4;
constexpr double kLeastKinkSpread = 0.3;
constexpr double kWarmUpShare = 0.02;
constexpr float kBiasSquareDecay = 0.99F;
/// The share of a new batch in the running moments.
constexpr double kBatchShare = 0.05;

/// A table less its column means, over the root mean square of its rows.
struct Standardised {
  explicit Standardised(const Matrix& table) : mean(table.colwise().mean().transpose()) {
    const double largest = std::max(table.cwiseAbs().maxCoeff(), 1e-300);
    double sum = 0;
    for (Index i = 0; i < table.rows(); ++i) {
      sum += ((table.row(i) - mean.transpose()) / largest).squaredNorm();
    }
    size = sum > 0 ? largest * std::sqrt(sum / static_cast<double>(table.rows())) : 1;
    values = ((table.rowwise() - mean.transpose()) / size).cast<float>();
  }

  Vector mean;
  double size;
  FloatMatrix values;
};

/// Deals out the rows in a new random order for each epoch.
class Batches {
 public:
  Batches(const FloatMatrix& inputs, const FloatMatrix& labels, Index size)
      : all_inputs_(inputs),
        all_labels_(labels),
        order_(inputs.rows()),
        inputs_(size < inputs.rows() ? size : 0, inputs.cols()),
        labels_(labels.topRows(size)) {
    std::iota(order_.begin(), order_.end(), 0);
  }

  [[nodiscard]] bool whole() const { return inputs_.rows() == 0; }
  [[nodiscard]] const FloatMatrix& inputs() const { return whole() ? all_inputs_ : inputs_; }
  [[nodiscard]] FloatMatrix& labels() { return labels_; }

  void draw(Random& random) {
    const Index rows = std::ssize(order_);
    for (Index i = 0; i < inputs_.rows(); ++i, next_ = (next_ + 1) % rows) {
      std::swap(order_[next_], order_[next_ + random.below(rows - next_)]);
      inputs_.row(i) = all_inputs_.row(order_[next_]);
      labels_.row(i) = all_labels_.row(order_[next_]);
    }
  }

 private:
  const FloatMatrix& all_inputs_;
  const FloatMatrix& all_labels_;
  std::vector<Index> order_;
  Index next_ = 0;
  FloatMatrix inputs_;
  FloatMatrix labels_;
};

Matrix in_float64(View<const float> view) {
  const View<const float> stored = view.transposed ? view.t() : view;
  Matrix matrix(stored.rows, stored.cols);
  for (Index i = 0; i < stored.rows; ++i) {
    std::copy_n(stored.data + i * stored.stride, stored.cols, &matrix(i, 0));
  }
  return view.transposed ? Matrix(matrix.transpose()) : matrix;
}

/// The weights under training: `width` units that bend, then the linear ones.
class Student {
 public:
  Student(const FloatMatrix& inputs, Index outputs, const Training& training, const Bend& bend,
          Random& random)
      : bend_(&bend),
        width_(training.width),
        units_(width_ + std::min(outputs, inputs.cols())),
        hidden_(inputs.cols(), units_, measure(training), random),
        output_(outputs, units_, measure(training), random),
        bias_(FloatVector::Zero(units_)),
        bias_gradient_(units_),
        bias_adam_(units_, kBiasSquareDecay),
        left_slopes_(FloatVector::Ones(units_)),
        log_sharpness_(FloatVector::Zero(bend.left_slope ? 0 : width_)),
        sharpness_gradient_(log_sharpness_.size()),
        sharpness_adam_(log_sharpness_.size(), kBiasSquareDecay) {
    left_slopes_.head(width_).setConstant(bend.left_slope.value_or(0));
    // Each kink starts between the mean and a row; in many dimensions, kinks near the mean do best.
    const double spread =
        std::max(kLeastKinkSpread, 1 / std::sqrt(static_cast<double>(inputs.cols())));
    const Matrix rows = in_float64(hidden_.matrix().t());
    for (Index j = 0; j < width_; ++j) {
      const Vector point = inputs.row(random.below(inputs.rows())).cast<double>();
      bias_[j] = static_cast<float>(-rows.row(j).dot(point) * spread);
    }
    bias_size_ = static_cast<float>(rows.norm() / std::sqrt(static_cast<double>(rows.size())));
    set_sharpness();
  }

  [[nodiscard]] Weights weights() const {
    return {hidden_.matrix(),  bias_.data(),     output_.matrix(), left_slopes_.data(), bend_,
            sharpness_.data(), sharpness_.size()};
  }
  [[nodiscard]] Gradients gradients() {
    return {hidden_.gradient(), bias_gradient_.data(), output_.gradient(),
            sharpness_gradient_.data()};
  }

  void step(float rate) {
    hidden_.step(rate);
    output_.step(rate);
    bias_adam_.step(bias_.data(), bias_gradient_.data(), rate * bias_size_ * kBiasRateShare);
    sharpness_adam_.step(log_sharpness_.data(), sharpness_gradient_.data(),
                         rate * kSharpnessRateShare);
    set_sharpness();
  }

  /// In the data's own units, with each bend written out as the activation less a line.
  [[nodiscard]] Network network(const Standardised& inputs, const Activation& activation) const {
    const Matrix rows = in_float64(hidden_.matrix().t());
    Matrix linear_part = in_float64(output_.matrix());
    Network network{rows.topRows(width_),
                    Vector(width_),
                    linear_part.leftCols(width_),
                    Vector::Zero(linear_part.rows()),
                    Matrix(),
                    {activation}};
    const double per_reach = bend_->reach == 0 ? 0 : 1 / bend_->reach;
    for (Index j = 0; j < width_; ++j) {
      const double stretch = bend_->left_slope ? 1 : bend_->spread * sharpness_[j] / inputs.size;
      network.hidden_weight.row(j) *= stretch;
      network.hidden_bias[j] =
          bend_->center + stretch * (inputs.size * bias_[j] - rows.row(j).dot(inputs.mean));
      network.output_weight.col(j) *= per_reach / stretch;
      linear_part.col(j) *= -bend_->middle * per_reach;
    }
    network.skip = product(linear_part, rows);
    return network;
  }

 private:
  static Contraction::Measure measure(const Training& training) {
    return training.penalty == Penalty::certified ? Contraction::Measure::spectral
                                                  : Contraction::Measure::frobenius;
  }

  /// At the start, a unit's sums over the data span the bend's spread.
  void set_sharpness() {
    log_sharpness_ = log_sharpness_.cwiseMax(-kMostLogSharpness).cwiseMin(kMostLogSharpness);
    sharpness_ = log_sharpness_.array().exp() / bias_size_;
  }

  const Bend* bend_;
  Index width_;
  Index units_;
  Contraction hidden_;
  Contraction output_;
  FloatVector bias_;
  FloatVector bias_gradient_;
  Adam bias_adam_;
  float bias_size_;
  FloatVector left_slopes_;
  /// These are empty for a bend that looks the same at every scale.
  FloatVector log_sharpness_;
  FloatVector sharpness_;
  FloatVector sharpness_gradient_;
  Adam sharpness_adam_;
};

/// A short linear rise, then half a cosine.
float rate_at(Index step, Index steps) {
  const double done = (static_cast<double>(step) + 0.5) / static_cast<double>(steps);
  return static_cast<float>(kPeakRate * std::min(1.0, done / kWarmUpShare) *
                            (1 + std::cos(std::numbers::pi * done)) / 2);
}

}  // namespace

Trained train(const Matrix& inputs, const Matrix& targets, const Training& training,
              RunMonitor& monitor) {
  const Standardised x(inputs);
  const Standardised y(targets);
  const double slope_unit = y.size / x.size;
  const double wanted = training.mse / y.size / y.size;
  Random random(training.seed);
  const Bend bend(training.activation, training.penalty);
  Student student(x.values, targets.cols(), training, bend, random);
  Batches batches(x.values, y.values, training.batch);
  Pass pass;
  Moments moments;
  // On the whole data a step's standing is known, so the best is kept: by its error, then its
  // scale.
  std::optional<Student> best;
  std::pair best_standing(std::numeric_limits<double>::infinity(), 0.0);
  Index step = 0;
  for (; step < training.steps && !monitor.stopped(); ++step) {
    batches.draw(random);
    FloatMatrix& outputs = pass.forward(batches.inputs(), student.weights());
    moments.move_towards(centred_moments(outputs, batches.labels()),
                         batches.whole() || step == 0 ? 1 : kBatchShare);
    const double scale = std::min(moments.scale_for(wanted), training.lipschitz / slope_unit);
    const std::pair standing(std::max(moments.error(scale), wanted * (1 + 1e-9)), scale);
    if (batches.whole() && step % 16 == 0 && standing < best_standing) {
      best_standing = standing;
      best = student;
    }
    monitor.report([&] {
      return fmt::format("step {} of {}: MSE {:.4g}, constant under about {:.4g}", step,
                         training.steps, moments.error(scale) * y.size * y.size,
                         scale * slope_unit);
    });
    outputs = static_cast<float>(scale) * outputs - batches.labels();
    pass.backward(batches.inputs(), student.weights(), student.gradients());
    student.step(rate_at(step, training.steps));
  }
  return {(best && step < training.steps ? *best : student).network(x, training.activation), step};
}

}  // namespace kinkbound::fitting
