#include "formats/stored/orders.hpp"

#include <cmath>
#include <numeric>

#include "base/require.hpp"
#include "formats/stored/earlier.hpp"

namespace kinkbound::io::stored {
namespace {

/// x -> weight * x + bias. A diagonal weight is kept as one column.
struct AffineStep {
  Matrix weight;
  Vector bias;
  bool diagonal = false;

  [[nodiscard]] Index inputs() const { return diagonal ? weight.rows() : weight.cols(); }

  [[nodiscard]] Matrix dense() const {
    if (!diagonal) {
      return weight;
    }
    element_count(Shape{weight.rows(), weight.rows()});
    return weight.col(0).asDiagonal();
  }
};

AffineStep affine_step(const Located& step, Modules& modules) {
  const bool is_linear = torch_nn_class(*step.value) != "BatchNorm1d";
  const shaped::Tensor first =
      modules.attribute(step, is_linear ? "weight" : "running_mean").tensor();
  const Index size = first.shape.at(0);
  const auto entries = [&](const char* name, double absent) -> Vector {
    const aten::Value given = modules.attribute(step, name);
    if (given.is_none()) {
      return Vector::Constant(size, absent);
    }
    require(given.tensor().shape == Shape{size}, "the '{}' of {} is {}, where [{}] would fit", name,
            step_text(step), shape_text(given.tensor().shape), size);
    return Eigen::Map<const Vector>(given.tensor().constants().data(), size);
  };
  if (is_linear) {
    require(first.rank() == 2, "{} has no weight matrix", step_text(step));
    return {Eigen::Map<const Matrix>(first.constants().data(), size, first.shape[1]),
            entries("bias", 0)};
  }
  const Vector mean = entries("running_mean", 0);
  const Vector variance = entries("running_var", 1);
  const double eps = modules.attribute(step, "eps").number();
  AffineStep map{entries("weight", 1), entries("bias", 0), true};
  for (Index i = 0; i < size; ++i) {
    map.weight(i, 0) /= std::sqrt(variance[i] + eps);
    map.bias[i] -= map.weight(i, 0) * mean[i];
  }
  return map;
}

// The map that applies `first`, then `second`.
AffineStep composed(AffineStep first, AffineStep second) {
  if (second.diagonal) {
    for (Index i = 0; i < first.weight.rows(); ++i) {
      first.weight.row(i) *= second.weight(i, 0);
      first.bias[i] = second.weight(i, 0) * first.bias[i] + second.bias[i];
    }
    return first;
  }
  element_count(Shape{second.weight.rows(), first.inputs()});
  Matrix product = Matrix::Zero(second.weight.rows(), first.inputs());
  for (Index i = 0; i < product.rows(); ++i) {
    for (Index k = 0; k < second.inputs(); ++k) {
      const double factor = second.weight(i, k);
      second.bias[i] += factor * first.bias[k];
      if (first.diagonal) {
        product(i, k) = factor * first.weight(k, 0);
      } else {
        product.row(i) += factor * first.weight.row(k);
      }
    }
  }
  return {std::move(product), std::move(second.bias)};
}

/// With no steps it is the identity on `size` values.
AffineStep merged(const std::vector<AffineStep>& steps, Index size) {
  return steps.empty() ? AffineStep{Matrix::Ones(size, 1), Vector::Zero(size), true}
                       : std::accumulate(steps.begin() + 1, steps.end(), steps[0], composed);
}

}  // namespace

void add_sequential_order(GraphModel& model, std::span<const Located> before,
                          std::span<const Located> after, Modules& modules) {
  const auto decoded = [&](std::span<const Located> steps) {
    auto all = std::make_shared<std::vector<AffineStep>>();
    for (const Located& step : steps) {
      all->push_back(affine_step(step, modules));
    }
    return all;
  };
  const std::vector<Activation> activations = model.graph.depth() > 0
                                                  ? model.graph.two_layer()->activations
                                                  : std::vector{Activation::named("identity")};
  add_earlier_graph(model, [first = decoded(before), last = decoded(after), activations] {
    const AffineStep hidden = merged(*first, 0);
    const AffineStep output = merged(*last, hidden.weight.rows());
    return Graph(
        Network{hidden.dense(), hidden.bias, output.dense(), output.bias, {}, activations});
  });
}

void add_nnet_order(GraphModel& model, std::vector<DenseLayer> layers,
                    const std::vector<double>& means, const std::vector<double>& ranges) {
  add_earlier_graph(model, [stored = std::move(layers), means, ranges] {
    std::vector<DenseLayer> scaled = stored;
    DenseLayer& first = scaled.front();
    for (Index unit = 0; unit < first.weight.rows(); ++unit) {
      for (Index input = 0; input < first.weight.cols(); ++input) {
        first.weight(unit, input) /= ranges[input];
        first.bias[unit] -= first.weight(unit, input) * means[input];
      }
    }
    scaled.back().weight *= ranges.back();
    for (double& bias : scaled.back().bias) {
      bias = bias * ranges.back() + means.back();
    }
    return chain_graph(std::move(scaled));
  });
}

}  // namespace kinkbound::io::stored
