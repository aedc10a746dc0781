#include "io/torch/step_graph.hpp"

#include <algorithm>
#include <map>

#include "io/file.hpp"
#include "io/layer_names.hpp"
#include "io/torch/activations.hpp"
#include "io/torch/image_step.hpp"

namespace kinkbound::io {
namespace {

class StepGraph {
 public:
  StepGraph(const std::vector<Located>& steps, StepReader& reader, const ReadOptions& options)
      : steps_(steps), reader_(reader), options_(options) {
    for (const Located& step : steps) {
      const std::string& type = types_.emplace_back(torch_nn_class(*step.value));
      if (ImageStep::is_one(type)) {
        images_.try_emplace(types_.size() - 1, step, reader);
      }
    }
  }

  Graph read() {
    shape_ = options_.input_shape.empty() ? input_shape() : options_.input_shape;
    GraphBuilder builder(element_count(shape_));
    GraphBuilder::Value value = GraphBuilder::input();
    for (size_t i = 0; i < steps_.size(); ++i) {
      builder.name(steps_[i].path);
      try {
        value = apply(builder, value, i);
      } catch (const InputError& error) {
        refuse("{}: {}", step_text(steps_[i]), error.what());
      }
    }
    return builder.finish(value);
  }

 private:
  [[nodiscard]] Index count_of(size_t step, std::string_view name) const {
    const Shape count = reader_.integers(steps_[step], name, 1);
    require(!count.empty(), "{} has no '{}'", step_text(steps_[step]), name);
    return count[0];
  }

  [[nodiscard]] Shape unflattened(size_t step) const {
    const Pickled* sizes = reader_.pickle.attribute(*steps_[step].value, "unflattened_size");
    const size_t count = sizes == nullptr ? 0 : sizes->items.size();
    require(count > 0 && count <= kMaxRank, "its sizes are not read: export the model to ONNX");
    return reader_.integers(steps_[step], "unflattened_size", count);
  }

  // The first step that fixes a size decides.
  Shape input_shape() {
    for (size_t i = 0; i < steps_.size(); ++i) {
      if (images_.contains(i) || types_[i] == "BatchNorm2d") {
        return guessed_image_shape();
      }
      if (types_[i] == "Unflatten") {
        return {element_count(unflattened(i))};
      }
      if (is_linear_step(types_[i]) || types_[i] == "BatchNorm1d") {
        return {count_of(i, types_[i] == "BatchNorm1d" ? "num_features" : "in_features")};
      }
    }
    refuse("the Sequential has no layer that tells the size of its input: give `input_shape`");
  }

  // Whether the steps before `end` read all of an input of this shape, and give `size` values.
  [[nodiscard]] bool leads_to(Shape shape, size_t end, Index size) const {
    for (const auto& [step, image] : images_) {
      if (step < end) {
        const std::optional<Shape> next = image.output_shape(shape);
        if (!next || !image.reads_all(shape)) {
          return false;
        }
        shape = *next;
      }
    }
    return element_count(shape) == size;
  }

  // A module does not hold the size of its input, but its first Linear may leave only one square.
  Shape guessed_image_shape() {
    constexpr Index kLongestSide = 1024;
    const auto first = std::ranges::find_if(
        images_, [](const auto& image) { return image.second.in_channels() > 0; });
    const auto linear =
        static_cast<size_t>(std::ranges::find_if(types_, is_linear_step) - types_.begin());
    std::vector<Shape> shapes;
    std::vector<std::string> texts;
    if (first != images_.end() && first->first < linear && linear < types_.size()) {
      const Index size = count_of(linear, "in_features");
      for (Index side = 1; side <= kLongestSide; ++side) {
        Shape shape(first->second.axis_count() + 1, side);
        shape[0] = first->second.in_channels();
        if (leads_to(shape, linear, size)) {
          shapes.push_back(shape);
          texts.push_back(shape_text(shape));
        }
      }
    }
    require(shapes.size() == 1,
            "the file does not hold the size of the images: give it with `input_shape` "
            "CHANNELS,HEIGHT,WIDTH{}",
            texts.empty() ? "" : "; these would fit: " + listed(texts, 4));
    reader_.notes.assume(fmt::format("the input has the shape {}, going by the size of {}",
                                     texts[0], step_text(steps_[linear])));
    reader_.notes.guess(texts[0] + " as the shape of the input", "give `input_shape`");
    return shapes[0];
  }

  void reshape(size_t step) {
    const auto setting = [&](const char* name) {
      return module_number(reader_.pickle, *steps_[step].value, name);
    };
    const auto last = static_cast<double>(shape_.size());
    if (types_[step] == "Unflatten") {
      const Shape shape = unflattened(step);
      require(std::abs(setting("dim")) == 1 && shape_ == Shape{element_count(shape)},
              "it does not fit the shape {}", shape_text(shape_));
      shape_ = shape;
    } else if (shape_.size() > 1) {
      require(setting("start_dim") == 1 && (setting("end_dim") == -1 || setting("end_dim") == last),
              "it flattens only some axes: export the model to ONNX");
      shape_ = {element_count(shape_)};
    }
  }

  GraphBuilder::Value activate(GraphBuilder& builder, GraphBuilder::Value x, const Located& step) {
    const Index size = builder.size(x);
    if (options_.activation) {
      reader_.notes.assume(fmt::format("activation {} as asked, in place of the file's own",
                                       options_.activation->name()));
      return builder.activate(x, {*options_.activation});
    }
    if (const auto scaled = scaled_module_activation(reader_.pickle, *step.value)) {
      const auto times = [&](GraphBuilder::Value value, double factor) {
        return factor == 1
                   ? value
                   : builder.apply(value, LinearOperator::diagonal(Vector::Constant(size, factor)));
      };
      reader_.notes.assume("the constants of the activation are worked out in float64");
      return times(builder.activate(times(x, scaled->before), {scaled->activation}), scaled->after);
    }
    const std::vector<Activation> by_channel = reader_.activations(step, shape_[0]);
    std::vector<Activation> units;
    for (const Activation& activation : by_channel) {
      units.insert(units.end(), by_channel.size() == 1 ? 1 : size / shape_[0], activation);
    }
    return builder.activate(x, std::move(units));
  }

  GraphBuilder::Value apply(GraphBuilder& builder, GraphBuilder::Value x, size_t step) {
    const std::string& type = types_[step];
    if (const auto image = images_.find(step); image != images_.end()) {
      if (type.find("AvgPool") != std::string::npos) {
        reader_.notes.assume("the weights of an average are rounded to float64");
      }
      return image->second.apply(builder, x, shape_);
    }
    if (type == "Flatten" || type == "Unflatten") {
      reshape(step);
      return x;
    }
    if (is_linear_step(type)) {
      AffineStep map = reader_.linear(steps_[step]);
      require(shape_ == Shape{map.inputs()}, "it takes {} values, but is given {}", map.inputs(),
              shape_text(shape_));
      shape_ = {map.weight.rows()};
      return builder.dense(x, std::move(map.weight), std::move(map.bias));
    }
    if (type.starts_with("BatchNorm")) {
      const AffineStep map = reader_.batch_norm(steps_[step]);
      require(shape_[0] == map.inputs(), "it takes {} channels, but is given {}", map.inputs(),
              shape_text(shape_));
      reader_.notes.assume("a normalisation's scale and shift are worked out in float64");
      const Index area = builder.size(x) / shape_[0];
      return builder.apply(x, LinearOperator::diagonal(per_channel(map.weight, area)),
                           per_channel(map.bias, area));
    }
    return passes_through(type) ? x : activate(builder, x, steps_[step]);
  }

  const std::vector<Located>& steps_;
  StepReader& reader_;
  const ReadOptions& options_;
  std::vector<std::string> types_;
  std::map<size_t, ImageStep> images_;
  /// Of the values so far, without the batch axis.
  Shape shape_;
};

}  // namespace

bool passes_through(const std::string& type) {
  return type == "Identity" || type == "Flatten" || type.find("Dropout") != std::string::npos;
}

bool is_linear_step(const std::string& type) {
  return type == "Linear" || type == "NonDynamicallyQuantizableLinear";
}

Graph graph_of_steps(const std::vector<Located>& steps, StepReader& reader,
                     const ReadOptions& options) {
  return StepGraph(steps, reader, options).read();
}

}  // namespace kinkbound::io
