// The file need not state the shape of the input. So the likely ones are tried until the code
// accepts one.
#include "io/torchscript/torchscript.hpp"

#include <algorithm>

#include "base/require.hpp"
#include "io/torchscript/interpreter.hpp"

namespace kinkbound::io::script {
namespace {

constexpr size_t kMostWidths = 12;

shaped::Tensor chosen_output(const Value& returned, const std::string& choice) {
  const std::vector<Value> outputs =
      returned.as<List>() != nullptr ? returned.items() : std::vector{returned};
  for (size_t k = 0; k < outputs.size(); ++k) {
    if (choice == std::to_string(k) || (choice.empty() && outputs.size() == 1)) {
      return outputs[k].tensor();
    }
  }
  refuse("the module returns {} values: choose one with `graph_output`, by its number from 0",
         outputs.size());
}

/// Keeps the refusal of the attempt that got furthest, which most likely names the real obstacle.
class Attempts {
 public:
  Attempts(Archive& archive, const ReadOptions& options) : archive_(archive), options_(options) {}

  std::optional<GraphModel> with_input(const Shape& shape) {
    shaped::TensorGraph graph(shaped::entry_count(shape));
    Interpreter interpreter(archive_, graph);
    try {
      const Value returned = interpreter.forward(shaped::reshaped(graph.input(), shape));
      return graph.finish(chosen_output(returned, options_.graph_output), true);
    } catch (const InputError& error) {
      const std::string_view message = error.what();
      const auto says = [&](const char* words) { return message.find(words) < message.size(); };
      // Another shape would run into the same limit, or take a batch for one input.
      if ((says("limit") && !says("shape")) ||
          (says("along the batch") && options_.input_shape.empty())) {
        throw;
      }
      if (interpreter.progress() > progress_) {
        progress_ = interpreter.progress();
        refusal_ = fmt::format("with an input of {}, {}", shape_text(shape), message);
      }
      return std::nullopt;
    }
  }

  [[noreturn]] void refuse_all(bool guessed) const {
    const bool of_shapes = refusal_.find("shape") != std::string::npos ||
                           refusal_.find("is given") != std::string::npos || progress_ < 0;
    refuse("{}{}", refusal_, guessed && of_shapes ? "; give its shape with `input_shape`" : "");
  }

 private:
  Archive& archive_;
  const ReadOptions& options_;
  Index progress_ = -1;
  std::string refusal_ = "the module's tensors do not tell its input";
};

/// The widths that the stored matrices and vectors take, and then the sums of two, for an input
/// that is split. 1 comes last, since it would be broadcast to fit anything.
Shape likely_sizes(const Archive& archive) {
  Shape sizes;
  const auto add = [&](Index size) {
    if (size > 1 && size <= kMostGraphValues && std::ranges::count(sizes, size) == 0) {
      sizes.push_back(size);
    }
  };
  const std::vector<Shape> shapes = archive.tensor_shapes();
  for (const bool columns : {true, false}) {
    for (const Shape& shape : shapes) {
      if (sizes.size() < kMostWidths && (shape.size() == 2 || (shape.size() == 1 && !columns))) {
        add(columns ? shape.back() : shape.front());
      }
    }
  }
  const size_t widths = sizes.size();
  for (size_t first = 0; first < widths; ++first) {
    for (size_t second = 0; second <= first; ++second) {
      add(sizes[first] + sizes[second]);
    }
  }
  sizes.push_back(1);
  return sizes;
}

/// The shape that the user or the trace gives: with a batch of one, and else as it stands.
std::vector<Shape> stated_shapes(Archive& archive, const Shape& given) {
  if (!given.empty()) {
    Shape batched = given;
    batched.insert(batched.begin(), 1);
    return {batched, given};
  }
  const std::optional<Shape> traced = archive.traced_shape();
  if (!traced) {
    return {};
  }
  Shape single = *traced;
  if (single.size() > 1) {
    single[0] = 1;
  }
  return {single, *traced};
}

}  // namespace

GraphModel read_archive(ZipArchive& zip, const std::string& folder, const ReadOptions& options) {
  Archive archive(zip, folder);
  Attempts attempts(archive, options);
  const std::vector<Shape> stated = stated_shapes(archive, options.input_shape);
  for (const Shape& shape : stated) {
    if (std::optional<GraphModel> model = attempts.with_input(shape)) {
      if (shape.size() > 1 && shape[0] > 1) {
        model->assumptions.push_back(
            fmt::format("one input has the shape {}, with no batch axis", shape_text(shape)));
      }
      return std::move(*model);
    }
  }
  for (const Index size : stated.empty() ? likely_sizes(archive) : Shape()) {
    for (Shape shape : {Shape{1, size}, Shape{size}}) {
      std::optional<GraphModel> model = attempts.with_input(shape);
      if (!model) {
        continue;
      }
      // After a slice or a pool, many sizes fit.
      ++shape.back();
      if (attempts.with_input(shape)) {
        model->assumptions.push_back(
            fmt::format("an input has {} entries: change that with `input_shape`", size));
        model->guesses.push_back({fmt::format("{} inputs", size), "give `input_shape`"});
      }
      return std::move(*model);
    }
  }
  attempts.refuse_all(stated.empty());
}

}  // namespace kinkbound::io::script
