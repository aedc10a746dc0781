// The training's gradients against finite differences, and its manifold against its definition.
#include "paper/fit/pass.hpp"

#include <gtest/gtest.h>

#include "base/parallel.hpp"
#include "kinkbound/certify.hpp"
#include "paper/fit/contraction.hpp"

namespace kinkbound::fitting {
namespace {

FloatMatrix normal_floats(Random& random, Index rows, Index cols) {
  FloatMatrix matrix(rows, cols);
  random.fill_normal(matrix);
  return matrix;
}

float& entry_of(const View<float>& view, Index row, Index col) {
  return view.data[view.transposed ? col * view.stride + row : row * view.stride + col];
}

/// The loss is a fixed linear function of the outputs, evaluated by plain loops in float64.
struct LinearLoss {
  LinearLoss(Random& random, Index rows, Index inputs, Index units, Index outputs)
      : x(normal_floats(random, rows, inputs)),
        hidden(normal_floats(random, inputs, units)),
        bias(normal_floats(random, 1, units)),
        output(normal_floats(random, outputs, units)),
        slopes(1, units),
        errors(normal_floats(random, rows, outputs)) {
    for (Index j = 0; j < units; ++j) {
      slopes(0, j) = static_cast<float>(j % 3 - 1);
    }
  }

  [[nodiscard]] double value(Index row, Index k) const {
    double sum = 0;
    for (Index j = 0; j < hidden.cols(); ++j) {
      double z = bias(0, j);
      for (Index i = 0; i < x.cols(); ++i) {
        z += static_cast<double>(x(row, i)) * hidden(i, j);
      }
      sum += output(k, j) * unit(j, z);
    }
    return sum;
  }

  [[nodiscard]] double loss() const {
    double sum = 0;
    for (Index at = 0; at < errors.size(); ++at) {
      sum += errors.data()[at] * value(at / errors.cols(), at % errors.cols());
    }
    return sum;
  }

  double slope_by(float& weight) const {
    const float middle = weight;
    const double high = weight = middle + 0x1p-18F;
    const double above = loss();
    const double low = weight = middle - 0x1p-18F;
    const double below = loss();
    weight = middle;
    return (above - below) / (high - low);
  }

  FloatMatrix x, hidden, bias, output, slopes, errors;
  std::function<double(Index, double)> unit = [this](Index j, double z) {
    return z > 0 ? z : slopes(0, j) * z;
  };
};

void expect_finite_differences(LinearLoss& loss, FloatMatrix& weights, const View<float>& found) {
  for (Index at = 0; at < weights.size(); at += 3) {
    EXPECT_NEAR(entry_of(found, at / weights.cols(), at % weights.cols()),
                loss.slope_by(weights.data()[at]), 1e-4);
  }
}

TEST(TrainingPass, GradientsMatchFiniteDifferences) {
  for (int seed = 0; seed < 6; ++seed) {
    Random random(seed);
    LinearLoss loss(random, 5, 1 + seed, 3 + 7 * seed, 1 + seed % 3);
    const Weights weights{loss.hidden, loss.bias.data(), loss.output, loss.slopes.data()};
    Pass pass;
    FloatMatrix& outputs = pass.forward(loss.x, weights);
    EXPECT_NEAR(outputs(4, seed % 3), loss.value(4, seed % 3), 1e-4);
    outputs = loss.errors;
    FloatMatrix by_hidden(loss.hidden.cols(), loss.hidden.rows());
    FloatMatrix by_bias = loss.bias;
    FloatMatrix by_output = loss.output;
    const Gradients gradients{View<float>(by_hidden).t(), by_bias.data(), by_output};
    pass.backward(loss.x, weights, gradients);
    expect_finite_differences(loss, loss.hidden, gradients.hidden);
    expect_finite_differences(loss, loss.bias, by_bias);
    expect_finite_differences(loss, loss.output, by_output);
  }
}

// One output and many units take the tables of sums, and a second output of zeros the products.
TEST(TrainingPass, TablesOfSumsGiveTheGradientsOfProducts) {
  for (const Index inputs : {1, 31, 32, 70}) {
    Random random(inputs);
    LinearLoss loss(random, 29 + inputs, inputs, 150, 2);
    loss.errors.col(1).setZero();
    std::vector<FloatMatrix> found;
    for (const Index outputs : {1, 2}) {
      const Weights weights{loss.hidden, loss.bias.data(), loss.output.topRows(outputs),
                            loss.slopes.data()};
      Pass pass;
      pass.forward(loss.x, weights) = loss.errors.leftCols(outputs);
      FloatMatrix all = FloatMatrix::Zero(inputs + 3, 150);
      pass.backward(loss.x, weights,
                    {all.topRows(inputs), &all(inputs, 0), all.middleRows(inputs + 1, outputs)});
      found.push_back(all);
    }
    EXPECT_LT((found[0] - found[1]).norm(), 1e-5 * found[0].norm());
  }
}

// The loss is written here with the activation itself, and the pass has only its table.
TEST(TrainingPass, BentUnitsFollowTheirActivation) {
  for (const char* name : {"tanh", "gelu", "softsign", "silu"}) {
    const Activation activation = Activation::named(name);
    const Bend bend(activation, Penalty::certified);
    Random random(3);
    LinearLoss loss(random, 40, 3, 5, 2);
    FloatMatrix sharpness = (0.3F * normal_floats(random, 1, 5)).array().exp() / 2;
    loss.unit = [&](Index j, double z) {
      const double v = sharpness(0, j) * z;
      const double rise = activation(bend.center + bend.spread * v) - activation(bend.center);
      return (rise / bend.spread - bend.middle * v) / bend.reach / sharpness(0, j);
    };
    const Weights weights{
        loss.hidden, loss.bias.data(), loss.output, loss.slopes.data(), &bend, sharpness.data(), 5};
    Pass pass;
    FloatMatrix& outputs = pass.forward(loss.x, weights);
    EXPECT_NEAR(outputs(4, 1), loss.value(4, 1), 2e-3) << name;
    outputs = loss.errors;
    FloatMatrix by_hidden(3, 5);
    FloatMatrix by_bias(1, 5);
    FloatMatrix by_output(2, 5);
    FloatMatrix by_sharpness(1, 5);
    pass.backward(loss.x, weights, {by_hidden, by_bias.data(), by_output, by_sharpness.data()});
    for (Index j = 0; j < 5; ++j) {
      EXPECT_NEAR(by_hidden(1, j), loss.slope_by(loss.hidden(1, j)), 0.15) << name;
      EXPECT_NEAR(by_bias(0, j), loss.slope_by(loss.bias(0, j)), 0.15) << name;
      EXPECT_NEAR(by_sharpness(0, j), sharpness(0, j) * loss.slope_by(sharpness(0, j)), 0.15);
    }
  }
}

TEST(TrainingPass, TwoThreadsGiveTheGradientsOfOne) {
  for (const Index outputs : {1, 3}) {
    Random random(7);
    const LinearLoss loss(random, 400, 8, 300, outputs);
    const Weights weights{loss.hidden, loss.bias.data(), loss.output, loss.slopes.data()};
    std::vector<FloatMatrix> found;
    for (const int threads : {1, 2}) {
      const ThreadBudget budget(threads);
      Pass pass;
      pass.forward(loss.x, weights) = loss.errors;
      FloatMatrix all(9 + outputs, 300);
      pass.backward(loss.x, weights, {all.topRows(8), &all(8, 0), all.bottomRows(outputs)});
      found.push_back(all);
    }
    EXPECT_LT((found[0] - found[1]).norm(), 1e-5 * found[0].norm());
  }
}

double proved_spectral_norm(const View<const float>& view) {
  Network linear{Matrix(0, view.cols), Vector(0), Matrix(view.rows, 0), Vector::Zero(view.rows),
                 Matrix(view.rows, view.cols)};
  for (Index i = 0; i < view.rows; ++i) {
    for (Index k = 0; k < view.cols; ++k) {
      linear.skip(i, k) = view.data[view.transposed ? k * view.stride + i : i * view.stride + k];
    }
  }
  CertifyOptions options;
  options.gap = 1e-6;
  return certify(linear, options).bracket.upper();
}

// The nearest contraction to diag(3, 1/2, 2) is diag(1, 1/2, 1).
TEST(Contraction, StaysWithinNormOneAndReachesItsInterior) {
  for (const auto& [rows, cols] : {std::pair<Index, Index>{3, 5}, {5, 3}, {3, 3}}) {
    Random random(rows);
    Contraction matrix(rows, cols, Contraction::Measure::spectral, random);
    const auto at = [&](Index i, Index k) {
      const View<const float> view = matrix.matrix();
      return view.data[view.transposed ? k * view.stride + i : i * view.stride + k];
    };
    const std::array target{3.0F, 0.5F, 2.0F};
    for (int step = 0; step < 600; ++step) {
      for (Index n = 0; n < rows * cols; ++n) {
        const auto [i, k] = std::div(n, cols);
        entry_of(matrix.gradient(), i, k) = at(i, k) - (i == k ? target.at(i) : 0);
      }
      matrix.step(step < 10 ? 3 : 0.1F * (1 - static_cast<float>(step) / 600));
      if (step < 12) {
        ASSERT_LE(proved_spectral_norm(matrix.matrix()), 1 + 1e-5);
      }
    }
    for (Index i = 0; i < 3; ++i) {
      EXPECT_NEAR(at(i, i), std::min(target.at(i), 1.0F), 2e-3);
    }
  }
}

}  // namespace
}  // namespace kinkbound::fitting
