#include "io/torch/sequential.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/file.hpp"
#include "io/layer_names.hpp"
#include "io/torch/activations.hpp"

namespace kinkbound::io {
namespace {

constexpr int kMaxSequentialDepth = 64;
constexpr size_t kMaxSequentialSteps = 1024;

bool is_module_wrapper(const Pickled& module) {
  const std::string type = torch_nn_class(module);
  return type == "DataParallel" || type == "DistributedDataParallel" || is_compiled_module(module);
}

std::string step_text(const Located& step) {
  const std::string type = torch_nn_class(*step.value);
  return fmt::format("module {} ({})", in_quotes(step.path),
                     in_quotes(type.empty() ? python_name(*step.value) : type));
}

void open_sequential(const Pickle& pickle, const Located& module, int depth,
                     std::vector<Located>& steps) {
  require(depth < kMaxSequentialDepth, "the modules nest past the limit of {} levels",
          kMaxSequentialDepth);
  if (!is_sequential(pickle, *module.value)) {
    steps.push_back(module);
    return;
  }
  require_plain_forward(pickle, module);
  for (const Located& child : child_modules(pickle, module)) {
    open_sequential(pickle, child, depth + 1, steps);
  }
}

bool passes_through(const std::string& type) {
  return type == "Identity" || type == "Flatten" || type.find("Dropout") != std::string::npos;
}

bool is_affine_step(const std::string& type) {
  return type == "Linear" || type == "NonDynamicallyQuantizableLinear" || type == "BatchNorm1d";
}

bool is_output_head(const std::string& type) {
  return type == "Softmax" || type == "LogSoftmax" || type == "Sigmoid" || type == "Tanh" ||
         type == "ReLU";
}

/// x -> weight * x + bias. A diagonal weight is kept as one column.
struct AffineStep {
  Matrix weight;
  Vector bias;
  bool diagonal = false;

  [[nodiscard]] Index inputs() const { return diagonal ? weight.rows() : weight.cols(); }

  static AffineStep identity(Index size) {
    return {Matrix::Ones(size, 1), Vector::Zero(size), true};
  }

  [[nodiscard]] Matrix dense() && {
    if (!diagonal) {
      return std::move(weight);
    }
    element_count(Shape{weight.rows(), weight.rows()});
    Matrix matrix = Matrix::Zero(weight.rows(), weight.rows());
    for (Index i = 0; i < weight.rows(); ++i) {
      matrix(i, i) = weight(i, 0);
    }
    return matrix;
  }
};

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

class StepReader {
 public:
  StepReader(const Pickle& pickle, const NamedTensors& weights)
      : pickle_(pickle), weights_(weights) {}

  GraphModel read(std::vector<Located> steps, const ReadOptions& options) {
    require(steps.size() <= kMaxSequentialSteps,
            "the Sequential has {} steps, over the limit of {}", steps.size(), kMaxSequentialSteps);
    for (const Located& step : steps) {
      check_step(step);
    }
    std::erase_if(steps, [](const Located& step) { return passes_through(type_of(step)); });
    leave_out_heads(steps);
    require_one_hidden_layer(steps);

    const auto middle = std::ranges::find_if(steps, is_nonlinear);
    require(middle != steps.begin(), "the Sequential does not start with a Linear layer");
    AffineStep hidden = merged({steps.begin(), middle}, std::nullopt);
    const Index width = hidden.weight.rows();
    const bool has_activation = middle != steps.end();
    AffineStep output = merged({has_activation ? middle + 1 : middle, steps.end()}, width);

    Network network;
    network.activations =
        has_activation ? activations(*middle, width) : std::vector{Activation::named("identity")};
    if (options.activation && network.activations != std::vector{*options.activation}) {
      require(has_activation, "the Sequential has no activation for --activation to replace");
      assume(fmt::format("activation {} as asked, where the file has {}",
                         options.activation->name(), step_text(*middle)));
      network.activations = {*options.activation};
    }
    network.hidden_bias = hidden.bias;
    network.hidden_weight = std::move(hidden).dense();
    network.output_bias = output.bias;
    network.output_weight = std::move(output).dense();
    GraphModel model{Graph(std::move(network))};
    model.head.steps = heads_;
    return notes_.added_to(std::move(model));
  }

 private:
  static std::string type_of(const Located& step) { return torch_nn_class(*step.value); }
  static bool is_nonlinear(const Located& step) { return !is_affine_step(type_of(step)); }

  void assume(std::string sentence) {
    if (std::ranges::count(notes_.assumptions, sentence) == 0) {
      notes_.assumptions.push_back(std::move(sentence));
    }
  }

  void check_step(const Located& step) {
    const std::string type = type_of(step);
    require(passes_through(type) || is_affine_step(type) || is_output_head(type) ||
                type == "PReLU" || module_activation(pickle_, *step.value),
            "{} is not read from a PyTorch file, or not with these settings: export the model to "
            "ONNX",
            step_text(step));
    require_plain_forward(pickle_, step);
    if (type == "BatchNorm1d" || type == "RReLU" || type.find("Dropout") != std::string::npos) {
      assume(type + " acts as in eval mode");
    } else if (type == "Softplus") {
      assume("Softplus is smooth throughout, without PyTorch's switch to x above its threshold");
    }
  }

  void leave_out_heads(std::vector<Located>& steps) {
    while (!steps.empty() && is_output_head(type_of(steps.back())) &&
           (type_of(steps.back()).ends_with("Softmax") ||
            std::ranges::count_if(steps, is_nonlinear) > 1)) {
      heads_.insert(heads_.begin(), type_of(steps.back()));
      steps.pop_back();
    }
  }

  static void require_one_hidden_layer(const std::vector<Located>& steps) {
    std::vector<std::string> pairs;
    const Located* previous = nullptr;
    for (const Located& step : steps) {
      require(!type_of(step).ends_with("Softmax"), "{} is read only at the end of the network",
              step_text(step));
      if (type_of(step).ends_with("Linear")) {
        if (previous != nullptr) {
          pairs.push_back(in_quotes(previous->path + "," + step.path));
        }
        previous = &step;
      }
    }
    const auto count = std::ranges::count_if(steps, is_nonlinear);
    require(count <= 1,
            "the Sequential has {} hidden layers, but a two-layer network has one: pick a block "
            "with --layers FIRST,SECOND; candidate pairs: {}",
            count, pairs.empty() ? "none" : listed(pairs));
  }

  [[nodiscard]] const LazyTensor* find(const Located& step, std::string_view leaf) const {
    const auto found = weights_.tensors.find(joined_name(step.path, leaf));
    return found == weights_.tensors.end() ? nullptr : &found->second;
  }

  // A tensor that the module does without is None, and counts as `absent` throughout.
  Vector vector(const Located& step, std::string_view leaf, Index size, double absent) {
    const LazyTensor* tensor = find(step, leaf);
    if (tensor == nullptr) {
      const Pickled* stored = pickle_.find(pickle_.attribute(*step.value, "_parameters"), leaf);
      require(stored != nullptr && stored->kind == Pickled::Kind::none,
              "{} has no readable '{}': export the model to ONNX", step_text(step), leaf);
      return Vector::Constant(size, absent);
    }
    require(tensor->shape == Shape{size}, "the '{}' of {} is {}, where [{}] would fit", leaf,
            step_text(step), shape_text(tensor->shape), size);
    return decoded_matrix(weights_, joined_name(step.path, leaf), size, 1, notes_);
  }

  AffineStep linear(const Located& step) {
    const LazyTensor* weight = find(step, "weight");
    require(weight != nullptr && weight->shape.size() == 2 && element_count(weight->shape) > 0,
            "{} has no readable weight matrix", step_text(step));
    return {decoded_matrix(weights_, joined_name(step.path, "weight"), weight->shape[0],
                           weight->shape[1], notes_),
            vector(step, "bias", weight->shape[0], 0)};
  }

  AffineStep batch_norm(const Located& step) {
    const LazyTensor* stored = find(step, "running_mean");
    require(stored != nullptr, "{} has no running statistics, so its result depends on the batch",
            step_text(step));
    const Index size = element_count(stored->shape);
    const Vector mean = vector(step, "running_mean", size, 0);
    const Vector variance = vector(step, "running_var", size, 1);
    const double eps = module_number(pickle_, *step.value, "eps");
    AffineStep map{vector(step, "weight", size, 1), vector(step, "bias", size, 0), true};
    for (Index i = 0; i < size; ++i) {
      map.weight(i, 0) /= std::sqrt(variance[i] + eps);
      map.bias[i] -= map.weight(i, 0) * mean[i];
    }
    assume_rounding();
    return map;
  }

  void assume_rounding() {
    assume("consecutive affine steps are multiplied out in float64, with its rounding");
  }

  AffineStep merged(std::span<const Located> steps, std::optional<Index> size) {
    std::optional<AffineStep> whole;
    for (const Located& step : steps) {
      AffineStep next = type_of(step) == "BatchNorm1d" ? batch_norm(step) : linear(step);
      require(size.value_or(next.inputs()) == next.inputs(),
              "{} takes {} values, but is given {}: export the model to ONNX", step_text(step),
              next.inputs(), size.value_or(0));
      size = next.weight.rows();
      if (whole) {
        assume_rounding();
        next = composed(std::move(*whole), std::move(next));
      }
      whole = std::move(next);
    }
    return whole ? std::move(*whole) : AffineStep::identity(size.value_or(0));
  }

  std::vector<Activation> activations(const Located& step, Index width) {
    if (const std::optional<Activation> plain = module_activation(pickle_, *step.value)) {
      return {*plain};
    }
    const LazyTensor* stored = find(step, "weight");
    const bool shared = stored != nullptr && stored->shape == Shape{1};
    const Vector slopes = vector(step, "weight", shared ? 1 : width, 0);
    std::vector<Activation> units;
    for (const double slope : slopes) {
      units.push_back(Activation::leaky_relu(slope));
    }
    return units;
  }

  const Pickle& pickle_;
  const NamedTensors& weights_;
  Notes notes_;
  std::vector<std::string> heads_;
};

bool is_known_weight_hook(const Pickle& pickle, const Pickled& hook) {
  const std::string name = python_name(hook);
  return name == "torch.nn.utils.weight_norm.WeightNorm" ||
         name.starts_with("torch.nn.utils.prune.") ||
         (name == "torch.nn.utils.spectral_norm.SpectralNorm" &&
          module_number(pickle, hook, "dim") == 0);
}

}  // namespace

bool is_sequential(const Pickle& pickle, const Pickled& module) {
  const Pickled* inner = &module;
  for (int depth = 0; depth < kMaxSequentialDepth && is_module_wrapper(*inner); ++depth) {
    const std::vector<Located> children = child_modules(pickle, {"", inner});
    if (children.size() != 1) {
      return false;
    }
    inner = children[0].value;
  }
  return torch_nn_class(*inner) == "Sequential";
}

std::vector<Located> sequential_steps(const Pickle& pickle, const Located& sequential) {
  std::vector<Located> steps;
  open_sequential(pickle, sequential, 0, steps);
  return steps;
}

void require_plain_forward(const Pickle& pickle, const Located& module) {
  const auto hooks = [&](const char* table) {
    return pickle.entries(pickle.attribute(*module.value, table));
  };
  const auto is_known = [&](const Pickle::Entry& hook) {
    return is_known_weight_hook(pickle, *hook.value);
  };
  require(hooks("_forward_hooks").empty() &&
              std::ranges::all_of(hooks("_forward_pre_hooks"), is_known) &&
              pickle.attribute(*module.value, "forward") == nullptr,
          "{} has a hook or a replaced forward that may change its result: remove it, or export "
          "the model to ONNX",
          step_text(module));
}

GraphModel model_from_steps(const Pickle& pickle, std::vector<Located> steps,
                            const NamedTensors& weights, const ReadOptions& options) {
  return StepReader(pickle, weights).read(std::move(steps), options);
}

}  // namespace kinkbound::io
