#include "formats/torch/two_layers.hpp"

#include <cmath>

#include "base/require.hpp"

namespace kinkbound::io {
namespace {

/// x -> weight * x + bias. A diagonal weight is kept as one column.
struct AffineStep {
  Matrix weight;
  Vector bias;
  bool diagonal = false;

  [[nodiscard]] Index inputs() const { return diagonal ? weight.rows() : weight.cols(); }

  [[nodiscard]] Matrix dense() && {
    if (!diagonal) {
      return std::move(weight);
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
AffineStep merged(std::span<const Located> steps, Index size, Modules& modules) {
  std::optional<AffineStep> whole;
  for (const Located& step : steps) {
    AffineStep next = affine_step(step, modules);
    if (whole || next.diagonal) {
      modules.notes.assume(
          "consecutive affine steps are multiplied out in float64, with its rounding");
    }
    whole = whole ? composed(std::move(*whole), std::move(next)) : std::move(next);
  }
  return whole ? std::move(*whole) : AffineStep{Matrix::Ones(size, 1), Vector::Zero(size), true};
}

}  // namespace

Network multiplied_out(std::span<const Located> before, std::vector<Activation> activations,
                       std::span<const Located> after, Modules& modules) {
  AffineStep hidden = merged(before, 0, modules);
  AffineStep output = merged(after, hidden.weight.rows(), modules);
  Network network;
  network.activations = std::move(activations);
  network.hidden_bias = hidden.bias;
  network.hidden_weight = std::move(hidden).dense();
  network.output_bias = output.bias;
  network.output_weight = std::move(output).dense();
  return network;
}

}  // namespace kinkbound::io
