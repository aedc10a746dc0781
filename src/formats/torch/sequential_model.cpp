#include "formats/torch/sequential_model.hpp"

#include <algorithm>

#include "formats/aten/program.hpp"
#include "formats/containers/file.hpp"
#include "formats/stored/orders.hpp"
#include "formats/weights/layer_names.hpp"
#include "lower/head.hpp"
#include "lower/two_layers.hpp"

namespace kinkbound::io {
namespace {

constexpr size_t kMaxSequentialSteps = 4096;
constexpr Index kLongestGuessedSide = 1024;
constexpr shaped::Style kSequentialStyle{.works_out_constants = true, .keeps_idle_steps = true};

std::string type_of(const Located& step) { return torch_nn_class(*step.value); }
bool is_linear(const Located& step) { return type_of(step).ends_with("Linear"); }

bool makes_units(const Located& step) {
  const ModuleKind kind = module_kind(step);
  return kind == ModuleKind::activation || kind == ModuleKind::softmax ||
         kind == ModuleKind::joint || type_of(step).find("MaxPool") != std::string::npos;
}

std::vector<Located> take_head(std::vector<Located>& steps) {
  std::vector<Located> head;
  for (auto units = std::ranges::count_if(steps, makes_units); !steps.empty(); steps.pop_back()) {
    const std::string type = type_of(steps.back());
    const bool squashes = type == "Sigmoid" || type == "Tanh" || type == "ReLU";
    if (module_kind(steps.back()) == ModuleKind::softmax || (squashes && units > 1)) {
      head.insert(head.begin(), steps.back());
      --units;
    } else if (module_kind(steps.back()) == ModuleKind::idle) {
      head.insert(head.begin(), steps.back());
    } else {
      break;
    }
  }
  return head;
}

std::string linear_pairs(const std::vector<Located>& steps) {
  std::vector<std::string> pairs;
  const Located* previous = nullptr;
  for (const Located& step : steps) {
    if (is_linear(step)) {
      if (previous != nullptr) {
        pairs.push_back(in_quotes(previous->path + "," + step.path));
      }
      previous = &step;
    }
  }
  return pairs.empty() ? "none" : listed(pairs);
}

class SequentialReader {
 public:
  SequentialReader(std::span<const Located> steps, Modules& modules, const ReadOptions& options)
      : steps_(steps), modules_(modules), options_(options) {}

  GraphModel read(std::span<const Located> head) {
    // By the number of inputs, since other shapes are tried too.
    std::map<Index, Shape> output_shapes;
    const auto forward = [&](aten::Machine& machine, const std::vector<aten::Value>& inputs) {
      aten::Value output = through(steps_, machine, inputs[0]);
      output_shapes.emplace(shaped::entry_count(inputs[0].tensor().shape), output.tensor().shape);
      return output;
    };
    aten::Program program(forward, kSequentialStyle, {});
    const bool is_given = !options_.input_shape.empty();
    GraphModel model =
        program.model_of(is_given ? aten::read_given(program.reader(), {options_.input_shape})
                                  : program.reader()({input_shape()}),
                         !is_given);
    multiply_out(model);
    model.head.steps = head_steps(head, output_shapes.at(model.graph.inputs()));
    return model;
  }

 private:
  /// A softmax's axis is one of the shape that any Flatten before it has left.
  std::vector<std::string> head_steps(std::span<const Located> head, Shape shape) {
    std::vector<std::string> names;
    aten::Machine machine(shaped::entry_count(shape), {});
    for (const Located& step : head) {
      const aten::Value x = aten::fresh(shaped::reshaped(machine.graph.input(), shape));
      if (module_kind(step) == ModuleKind::idle) {
        shape = modules_.call(machine, step, x).tensor().shape;
      } else if (module_kind(step) == ModuleKind::softmax) {
        const Index axis = aten::softmax_axis(modules_.attribute(step, "dim"), shape.size());
        const bool fits = axis >= -std::ssize(shape) && axis < std::ssize(shape);
        names.push_back(softmax_step(type_of(step), shape, fits ? Shape{axis} : Shape()));
      } else {
        names.push_back(type_of(step));
      }
    }
    return names;
  }

  aten::Value through(std::span<const Located> steps, aten::Machine& machine, aten::Value x) {
    for (const Located& step : steps) {
      if (options_.activation && module_kind(step) == ModuleKind::activation) {
        modules_.notes.assume(fmt::format("activation {} as asked, in place of the file's own",
                                          options_.activation->name()));
        machine.graph.name(step.path);
        x = aten::fresh(machine.graph.activate(x.tensor(), std::vector{*options_.activation}));
      } else {
        x = modules_.call(machine, step, x);
      }
    }
    return x;
  }

  /// Of a Linear, or of the statistics of a BatchNorm.
  Shape weight_shape(const Located& step) {
    const aten::Value weight =
        modules_.attribute(step, is_linear(step) ? "weight" : "running_mean");
    require(weight.variable() != nullptr || is_linear(step),
            "{} has no running statistics, so its result depends on the batch", step_text(step));
    require(weight.variable() != nullptr && weight.tensor().rank() > 0, "{} has no weight matrix",
            step_text(step));
    return weight.tensor().shape;
  }
  Index inputs_of(const Located& step) { return weight_shape(step).back(); }

  /// With a batch of one. The first step that fixes a size decides.
  Shape input_shape() {
    for (const Located& step : steps_) {
      if (type_of(step) == "Unflatten") {
        return {1, element_count(modules_.attribute(step, "unflattened_size").integers())};
      }
      if (type_of(step) == "LayerNorm" || type_of(step) == "RMSNorm") {
        Shape shape = modules_.attribute(step, "normalized_shape").integers();
        shape.insert(shape.begin(), 1);
        return shape;
      }
      if (module_kind(step) == ModuleKind::image) {
        return guessed_image_shape();
      }
      if (module_kind(step) == ModuleKind::dense) {
        return {1, inputs_of(step)};
      }
    }
    refuse("the Sequential has no layer that tells the size of its input: give `input_shape`");
  }

  /// How many values the steps make of such an input, or 0 if they do not take it.
  Index values_made(std::span<const Located> steps, const Shape& shape) {
    try {
      aten::Machine machine(shaped::entry_count(shape), kSequentialStyle);
      const aten::Value input = aten::fresh(shaped::reshaped(machine.graph.input(), shape));
      return shaped::entry_count(through(steps, machine, input).tensor().shape);
    } catch (const InputError& error) {
      return std::string_view(error.what()).find("limit") == std::string::npos ? 0 : kMaxElements;
    }
  }

  /// A module does not hold the size of its input. This is the least square that fits its first
  /// Linear.
  Shape guessed_image_shape() {
    const auto linear = std::ranges::find_if(steps_, is_linear);
    const std::span before(steps_.begin(), linear);
    const auto first = std::ranges::find_if(
        before, [](const Located& step) { return type_of(step).starts_with("Conv"); });
    const char* open =
        "the file does not hold the size of the images: give it with `input_shape` "
        "CHANNELS,HEIGHT,WIDTH";
    require(first != before.end() && linear != steps_.end(), "{}", open);
    const Index wanted = inputs_of(*linear);
    const auto square = [&](Index side) {
      Shape shape(type_of(*first).end()[-2] - '0' + 2, side);
      shape[0] = 1;
      shape[1] = modules_.attribute(*first, "in_channels").integer();
      return shape;
    };
    Index enough = 1;
    while (enough < kLongestGuessedSide && values_made(before, square(enough)) < wanted) {
      enough *= 2;
    }
    const shaped::Places sides = shaped::counting(enough / 2 + 1, enough + 1);
    const auto side = std::ranges::partition_point(
        sides, [&](Index each) { return values_made(before, square(each)) < wanted; });
    require(side != sides.end() && values_made(before, square(*side)) == wanted, "{}", open);
    Shape shape = square(*side);
    const std::string text = shape_text(std::span(shape).subspan(1));
    modules_.notes.assume(fmt::format("the input has the shape {}, going by the size of {}", text,
                                      step_text(*linear)));
    modules_.notes.guess(text + " as the shape of the input", "give `input_shape`");
    return shape;
  }

  /// Whether it is one of kinkbound's activations only between two scalings.
  bool is_scaled(const Located& step) {
    const std::string type = type_of(step);
    return type == "SELU" || type == "LogSigmoid" ||
           (type == "CELU" && modules_.attribute(step, "alpha").number() != 1) ||
           (type == "Softplus" && modules_.attribute(step, "beta").number() != 1);
  }

  /// If dense steps on one vector surround at most one activation.
  void multiply_out(GraphModel& model) {
    std::vector<Located> acting;
    std::ranges::copy_if(steps_, std::back_inserter(acting),
                         [](const Located& step) { return module_kind(step) != ModuleKind::idle; });
    const auto needs_graph = [&](const Located& step) {
      const ModuleKind kind = module_kind(step);
      return kind == ModuleKind::image || kind == ModuleKind::joint ||
             kind == ModuleKind::softmax || is_scaled(step);
    };
    if (acting.empty() || module_kind(acting[0]) != ModuleKind::dense ||
        std::ranges::count_if(acting, makes_units) > 1 ||
        std::ranges::any_of(acting, needs_graph) || !takes_one_vector(acting, model.graph)) {
      return;
    }
    const auto middle = std::ranges::find_if(acting, makes_units);
    require(
        !options_.activation || middle != acting.end() || options_.activation->name() == "identity",
        "the Sequential has no activation for `activation` to replace");
    model = shaped::multiplied_out(std::move(model));
    stored::add_sequential_order(model, {acting.begin(), middle},
                                 {middle + (middle != acting.end() ? 1 : 0), acting.end()},
                                 modules_);
  }

  bool takes_one_vector(const std::vector<Located>& acting, const Graph& graph) {
    Index size = graph.inputs();
    return std::ranges::all_of(acting, [&](const Located& step) {
      return module_kind(step) != ModuleKind::dense ||
             std::exchange(size, weight_shape(step).front()) == inputs_of(step);
    });
  }

  std::span<const Located> steps_;
  Modules& modules_;
  const ReadOptions& options_;
};

}  // namespace

GraphModel model_from_steps(const Pickle& pickle, std::vector<Located> steps,
                            const NamedTensors& weights, const ModelRequest& request) {
  require(steps.size() <= kMaxSequentialSteps, "the Sequential has {} steps, over the limit of {}",
          steps.size(), kMaxSequentialSteps);
  Modules modules(pickle, weights);
  for (const Located& step : steps) {
    module_kind(step);
    require_plain_forward(pickle, step);
    const std::string type = type_of(step);
    if (type.find("BatchNorm") < type.size() || type.find("Dropout") < type.size() ||
        type == "RReLU") {
      modules.notes.assume(type + " acts as in eval mode");
    }
  }
  const std::vector<Located> head = take_head(steps);
  GraphModel model = SequentialReader(steps, modules, request).read(head);
  if (request.two_layers && model.graph.depth() > 1) {
    refuse("{}: pick a block with `layers` FIRST,SECOND; candidate pairs: {}",
           not_two_layers(model.graph.depth()), linear_pairs(steps));
  }
  return modules.notes.added_to(std::move(model));
}

}  // namespace kinkbound::io
