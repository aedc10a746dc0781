#include "io/torch/step_reader.hpp"

#include <cmath>

#include "io/file.hpp"
#include "io/layer_names.hpp"
#include "io/torch/activations.hpp"

namespace kinkbound::io {

const LazyTensor* StepReader::find(const Located& step, std::string_view leaf) const {
  const auto found = weights_.tensors.find(joined_name(step.path, leaf));
  return found == weights_.tensors.end() ? nullptr : &found->second;
}

Vector StepReader::vector(const Located& step, std::string_view leaf, Index size, double absent) {
  const LazyTensor* tensor = find(step, leaf);
  if (tensor == nullptr) {
    const Pickled* stored = pickle.find(pickle.attribute(*step.value, "_parameters"), leaf);
    require(stored != nullptr && stored->kind == Pickled::Kind::none,
            "{} has no readable '{}': export the model to ONNX", step_text(step), leaf);
    return Vector::Constant(size, absent);
  }
  require(tensor->shape == Shape{size}, "the '{}' of {} is {}, where [{}] would fit", leaf,
          step_text(step), shape_text(tensor->shape), size);
  return decoded_matrix(weights_, joined_name(step.path, leaf), size, 1, notes);
}

AffineStep StepReader::linear(const Located& step) {
  const LazyTensor* weight = find(step, "weight");
  require(weight != nullptr && weight->shape.size() == 2 && element_count(weight->shape) > 0,
          "{} has no readable weight matrix", step_text(step));
  return {decoded_matrix(weights_, joined_name(step.path, "weight"), weight->shape[0],
                         weight->shape[1], notes),
          vector(step, "bias", weight->shape[0], 0)};
}

AffineStep StepReader::batch_norm(const Located& step) {
  const LazyTensor* stored = find(step, "running_mean");
  require(stored != nullptr, "{} has no running statistics, so its result depends on the batch",
          step_text(step));
  const Index size = element_count(stored->shape);
  const Vector mean = vector(step, "running_mean", size, 0);
  const Vector variance = vector(step, "running_var", size, 1);
  const double eps = module_number(pickle, *step.value, "eps");
  AffineStep map{vector(step, "weight", size, 1), vector(step, "bias", size, 0), true};
  for (Index i = 0; i < size; ++i) {
    map.weight(i, 0) /= std::sqrt(variance[i] + eps);
    map.bias[i] -= map.weight(i, 0) * mean[i];
  }
  return map;
}

std::vector<Activation> StepReader::activations(const Located& step, Index channels) {
  if (const std::optional<Activation> plain = module_activation(pickle, *step.value)) {
    return {*plain};
  }
  const LazyTensor* stored = find(step, "weight");
  const bool shared = stored != nullptr && stored->shape == Shape{1};
  const Vector slopes = vector(step, "weight", shared ? 1 : channels, 0);
  std::vector<Activation> units;
  for (const double slope : slopes) {
    units.push_back(Activation::leaky_relu(slope));
  }
  return units;
}

Matrix StepReader::kernel(const Located& step, Shape& shape) {
  const LazyTensor* weight = find(step, "weight");
  require(weight != nullptr && weight->shape.size() > 2 && element_count(weight->shape) > 0,
          "{} has no readable kernel", step_text(step));
  shape = weight->shape;
  return decoded_matrix(weights_, joined_name(step.path, "weight"), shape[0],
                        element_count(shape) / shape[0], notes);
}

Shape StepReader::integers(const Located& step, std::string_view name, size_t count) const {
  constexpr Index kLargestSetting = Index{1} << 20;
  const Pickled* value = pickle.attribute(*step.value, name);
  if (value == nullptr || value->kind == Pickled::Kind::none) {
    return {};
  }
  const bool is_list = value->kind == Pickled::Kind::sequence;
  Shape numbers;
  for (size_t i = 0; i < count && (!is_list || value->items.size() == count); ++i) {
    const Pickled& item = is_list ? *value->items[i] : *value;
    const bool is_real = item.kind == Pickled::Kind::real;
    const double number = is_real ? item.real : static_cast<double>(item.integer);
    if ((is_real || item.kind == Pickled::Kind::integer) && number >= 0 &&
        number <= kLargestSetting && number == std::floor(number)) {
      numbers.push_back(static_cast<Index>(number));
    }
  }
  require(numbers.size() == count, "the '{}' of {} is not read: export the model to ONNX", name,
          step_text(step));
  return numbers;
}

std::string_view StepReader::text(const Located& step, std::string_view name) const {
  const Pickled* value = pickle.attribute(*step.value, name);
  return value != nullptr && value->kind == Pickled::Kind::text ? value->text : "";
}

}  // namespace kinkbound::io
