#include "io/named_tensors.hpp"

#include <algorithm>

#include "io/file.hpp"
#include "io/layers.hpp"

namespace kinkbound::io {
namespace {

constexpr size_t kMaxTensors = 200'000;

Matrix layer_weight(const NamedTensors& file, const Layer& layer,
                    std::vector<std::string>& assumptions) {
  Matrix stored = decoded_matrix(file, layer.weight_name, layer.weight_shape[0],
                                 layer.weight_shape[1], assumptions);
  if (layer.transposed) {
    return stored.transpose();
  }
  return stored;
}

Vector layer_bias(const NamedTensors& file, const Layer& layer,
                  std::vector<std::string>& assumptions) {
  if (layer.bias_name.empty()) {
    assumptions.push_back(
        fmt::format("{} has no bias in the file: taken as zero", in_quotes(layer.prefix)));
    return Vector::Zero(layer.outputs());
  }
  return decoded_matrix(file, layer.bias_name, layer.outputs(), 1, assumptions);
}

std::vector<Activation> listed_activations(std::string_view names) {
  std::vector<Activation> activations;
  for (size_t start = 0; start <= names.size();) {
    const size_t end = std::min(names.find(';', start), names.size());
    activations.push_back(Activation::named(names.substr(start, end - start)));
    start = end + 1;
  }
  return activations;
}

std::vector<Activation> chosen_activations(const NamedTensors& file, const ReadOptions& options,
                                           std::vector<std::string>& assumptions) {
  if (options.activation) {
    if (file.activation && *file.activation != options.activation->name()) {
      assumptions.push_back(fmt::format("activation {} as asked, where the file says {}",
                                        options.activation->name(), in_quotes(*file.activation)));
    }
    return {*options.activation};
  }
  if (file.activation) {
    return listed_activations(*file.activation);
  }
  assumptions.emplace_back("ReLU activation, as the file names none: change it with --activation");
  return {Activation()};
}

}  // namespace

void require_tensor_count(size_t count) {
  require(count <= kMaxTensors, "the file is over the limit of {} tensors", kMaxTensors);
}

Matrix decoded_matrix(const NamedTensors& file, const std::string& name, Index rows, Index cols,
                      std::vector<std::string>& assumptions) {
  const LazyTensor& tensor = file.tensors.at(name);
  const auto count = static_cast<size_t>(element_count(tensor.shape));
  Matrix matrix(rows, cols);
  tensor.decode_to(matrix.data());
  require_finite_values({matrix.data(), count}, "tensor " + in_quotes(name));
  if (!tensor.origin.empty()) {
    assumptions.push_back(fmt::format("{} {}", in_quotes(name), tensor.origin));
  }
  return matrix;
}

Model model_from_tensors(const NamedTensors& file, const ReadOptions& options) {
  Model model;
  Network& network = model.network;
  const Layout layout = find_layout(file, options, model.assumptions);
  network.activations = chosen_activations(file, options, model.assumptions);
  network.hidden_weight = layer_weight(file, layout.hidden, model.assumptions);
  network.hidden_bias = layer_bias(file, layout.hidden, model.assumptions);
  network.output_weight = layer_weight(file, layout.output, model.assumptions);
  network.output_bias = layer_bias(file, layout.output, model.assumptions);
  if (layout.skip) {
    network.skip = layer_weight(file, *layout.skip, model.assumptions);
    if (!layout.skip->bias_name.empty()) {
      network.output_bias += layer_bias(file, *layout.skip, model.assumptions);
    }
  }
  return model;
}

}  // namespace kinkbound::io
