#include "paper/reproduce/recipe.hpp"

#include <algorithm>

#include "paper/fit/adam.hpp"
#include "paper/fit/pass.hpp"
#include "paper/fit/sample_rows.hpp"

namespace kinkbound::reproduction {
namespace {

constexpr float kRecipeRate = 8e-3F;
constexpr float kPathWeight = 0.003F;

/// All parameters in one array, with a column for each unit: the rows are its weights, its bias and
/// its output weight. After the ReLUs come a linear unit for the skip term, and a constant one.
class RecipeNetwork {
 public:
  RecipeNetwork(Index dim, Index width, Random& random)
      : dim_(dim),
        width_(width),
        values_(FloatMatrix::Zero(dim + 2, width + 2)),
        gradient_(values_),
        left_slopes_(width + 2, 0.0F),
        adam_(values_.size(), 0.999F) {
    const auto draw = [&](Index fan_in) {
      return static_cast<float>(random.normal() / std::sqrt(static_cast<double>(fan_in)));
    };
    for (Index j = 0; j < width; ++j) {
      for (Index k = 0; k < dim; ++k) {
        values_(k, j) = draw(dim);
      }
      values_(dim + 1, j) = draw(width);
    }
    for (Index j = width; j < width + 2; ++j) {
      left_slopes_[j] = values_(dim + 1, j) = 1;
    }
  }

  void step(const FloatMatrix& inputs, const Matrix& labels, bool penalised) {
    const fitting::Weights weights{View<const float>(values_).row_range(0, dim_), &values_(dim_, 0),
                                   View<const float>(values_).row_range(dim_ + 1, dim_ + 2),
                                   left_slopes_.data()};
    FloatMatrix& errors = pass_.forward(inputs, weights);
    const auto rows = static_cast<float>(inputs.rows());
    float mse = 0;
    for (Index i = 0; i < inputs.rows(); ++i) {
      errors(i, 0) -= static_cast<float>(labels(i, 0));
      mse += errors(i, 0) * errors(i, 0) / rows;
    }
    const float late_weight = mse > 0.45F ? 20.2F : 0.2F;
    errors *= 2 * (penalised ? late_weight : 1) / rows;
    pass_.backward(inputs, weights,
                   {View<float>(gradient_).row_range(0, dim_), &gradient_(dim_, 0),
                    View<float>(gradient_).row_range(dim_ + 1, dim_ + 2)});
    if (penalised) {
      add_path_norm_gradient();
    }
    // Of the last two units, only the first's weights and the second's bias are free.
    gradient_(dim_, width_) = gradient_(dim_ + 1, width_) = gradient_(dim_ + 1, width_ + 1) = 0;
    gradient_.col(width_ + 1).head(dim_).setZero();
    adam_.step(values_.data(), gradient_.data(), kRecipeRate);
  }

  [[nodiscard]] Network network() const {
    Network result = sampling::blank_network(width_, dim_);
    for (Index j = 0; j < width_; ++j) {
      for (Index k = 0; k < dim_; ++k) {
        result.hidden_weight(j, k) = values_(k, j);
      }
      result.hidden_bias[j] = values_(dim_, j);
      result.output_weight(0, j) = values_(dim_ + 1, j);
    }
    result.skip.resize(1, dim_);
    for (Index k = 0; k < dim_; ++k) {
      result.skip(0, k) = values_(k, width_);
    }
    result.output_bias[0] = values_(dim_, width_ + 1);
    return result;
  }

 private:
  void add_path_norm_gradient() {
    for (Index j = 0; j <= width_; ++j) {
      float square = 0;
      for (Index k = 0; k < dim_; ++k) {
        square += values_(k, j) * values_(k, j);
      }
      const float norm = std::max(std::sqrt(square), 1e-12F);
      const float out = values_(dim_ + 1, j);
      for (Index k = 0; k < dim_; ++k) {
        gradient_(k, j) += kPathWeight * std::abs(out) / norm * values_(k, j);
      }
      gradient_(dim_ + 1, j) += std::copysign(kPathWeight * norm, out);
    }
  }

  Index dim_;
  Index width_;
  FloatMatrix values_;
  FloatMatrix gradient_;
  std::vector<float> left_slopes_;
  fitting::Adam adam_;
  fitting::Pass pass_;
};

}  // namespace

Network train_by_recipe(const Dataset& data, Index width, Index steps, ExperimentContext& context) {
  const FloatMatrix inputs = data.inputs.cast<float>();
  RecipeNetwork network(inputs.cols(), width, context.random());
  for (Index step = 0; step < steps; ++step) {
    context.check();
    network.step(inputs, data.labels, 3 * step >= steps);
  }
  return network.network();
}

}  // namespace kinkbound::reproduction
