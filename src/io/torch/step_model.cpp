#include "io/torch/step_model.hpp"

#include <algorithm>

#include "io/file.hpp"
#include "io/layer_names.hpp"
#include "io/torch/activations.hpp"
#include "io/torch/image_step.hpp"
#include "io/torch/step_graph.hpp"

namespace kinkbound::io {
namespace {

constexpr size_t kMaxSequentialSteps = 4096;

std::string type_of(const Located& step) { return torch_nn_class(*step.value); }

bool is_dense_step(const Located& step) {
  return is_linear_step(type_of(step)) || type_of(step) == "BatchNorm1d";
}

bool is_image_step(const Located& step) {
  const std::string type = type_of(step);
  return ImageStep::is_one(type) || type == "BatchNorm2d" || type == "Unflatten";
}

bool makes_units(const Located& step) {
  return type_of(step).starts_with("MaxPool") ||
         !(is_dense_step(step) || is_image_step(step) || passes_through(type_of(step)));
}

bool is_output_head(const std::string& type) {
  return type == "Softmax" || type == "LogSoftmax" || type == "Sigmoid" || type == "Tanh" ||
         type == "ReLU";
}

void check_step(const Located& step, StepReader& reader) {
  const std::string type = type_of(step);
  require(!makes_units(step) || is_image_step(step) || is_output_head(type) || type == "PReLU" ||
              module_activation(reader.pickle, *step.value) ||
              scaled_module_activation(reader.pickle, *step.value),
          "{} is not read from a PyTorch file, or not with these settings: export the model to "
          "ONNX",
          step_text(step));
  require_plain_forward(reader.pickle, step);
  if (type.starts_with("BatchNorm") || type == "RReLU" ||
      type.find("Dropout") != std::string::npos) {
    reader.notes.assume(type + " acts as in eval mode");
  } else if (type == "Softplus") {
    reader.notes.assume(
        "Softplus is smooth throughout, without PyTorch's switch to x above its threshold");
  }
}

std::vector<std::string> take_head(std::vector<Located>& steps) {
  std::vector<std::string> head;
  for (auto units = std::ranges::count_if(steps, makes_units); !steps.empty(); steps.pop_back()) {
    const std::string type = type_of(steps.back());
    if (is_output_head(type) && (type.ends_with("Softmax") || units > 1)) {
      head.insert(head.begin(), type);
      --units;
    } else if (!passes_through(type)) {
      break;
    }
  }
  for (const Located& step : steps) {
    require(!type_of(step).ends_with("Softmax"), "{} is read only at the end of the network",
            step_text(step));
  }
  return head;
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

AffineStep merged(std::span<const Located> steps, std::optional<Index> size, StepReader& reader) {
  std::optional<AffineStep> whole;
  for (const Located& step : steps) {
    AffineStep next =
        type_of(step) == "BatchNorm1d" ? reader.batch_norm(step) : reader.linear(step);
    require(size.value_or(next.inputs()) == next.inputs(),
            "{} takes {} values, but is given {}: export the model to ONNX", step_text(step),
            next.inputs(), size.value_or(0));
    size = next.weight.rows();
    if (whole || next.diagonal) {
      reader.notes.assume(
          "consecutive affine steps are multiplied out in float64, with its rounding");
    }
    whole = whole ? composed(std::move(*whole), std::move(next)) : std::move(next);
  }
  return whole ? std::move(*whole) : AffineStep::identity(size.value_or(0));
}

// The steps start with a dense one, and all but one at most are dense.
Network two_layers_of(const std::vector<Located>& steps, StepReader& reader,
                      const ReadOptions& options) {
  const auto middle = std::ranges::find_if(steps, makes_units);
  AffineStep hidden = merged({steps.begin(), middle}, std::nullopt, reader);
  const Index width = hidden.weight.rows();
  const bool has_activation = middle != steps.end();
  AffineStep output = merged({has_activation ? middle + 1 : middle, steps.end()}, width, reader);

  Network network;
  network.activations = has_activation ? reader.activations(*middle, width)
                                       : std::vector{Activation::named("identity")};
  if (options.activation && network.activations != std::vector{*options.activation}) {
    require(has_activation, "the Sequential has no activation for `activation` to replace");
    reader.notes.assume(fmt::format("activation {} as asked, where the file has {}",
                                    options.activation->name(), step_text(*middle)));
    network.activations = {*options.activation};
  }
  network.hidden_bias = hidden.bias;
  network.hidden_weight = std::move(hidden).dense();
  network.output_bias = output.bias;
  network.output_weight = std::move(output).dense();
  return network;
}

std::string linear_pairs(const std::vector<Located>& steps) {
  std::vector<std::string> pairs;
  const Located* previous = nullptr;
  for (const Located& step : steps) {
    if (is_linear_step(type_of(step))) {
      if (previous != nullptr) {
        pairs.push_back(in_quotes(previous->path + "," + step.path));
      }
      previous = &step;
    }
  }
  return pairs.empty() ? "none" : listed(pairs);
}

}  // namespace

GraphModel model_from_steps(const Pickle& pickle, std::vector<Located> steps,
                            const NamedTensors& weights, const ModelRequest& request) {
  require(steps.size() <= kMaxSequentialSteps, "the Sequential has {} steps, over the limit of {}",
          steps.size(), kMaxSequentialSteps);
  StepReader reader(pickle, weights);
  for (const Located& step : steps) {
    check_step(step, reader);
  }
  std::vector<std::string> head = take_head(steps);
  std::vector<Located> acting = steps;
  std::erase_if(acting, [](const Located& step) { return passes_through(type_of(step)); });
  const auto needs_graph = [&](const Located& step) {
    return is_image_step(step) || scaled_module_activation(pickle, *step.value);
  };
  const bool folds = !acting.empty() && is_dense_step(acting[0]) &&
                     std::ranges::count_if(acting, makes_units) <= 1 &&
                     std::ranges::none_of(acting, needs_graph);
  GraphModel model(folds ? Graph(two_layers_of(acting, reader, request))
                         : graph_of_steps(steps, reader, request));
  if (request.two_layers && model.graph.depth() > 1) {
    refuse("{}: pick a block with `layers` FIRST,SECOND; candidate pairs: {}",
           not_two_layers(model.graph.depth()), linear_pairs(steps));
  }
  model.head.steps = std::move(head);
  return reader.notes.added_to(std::move(model));
}

}  // namespace kinkbound::io
