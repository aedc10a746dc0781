#include "io/torchscript/torchscript.hpp"

#include <algorithm>

#include "io/aten/program.hpp"
#include "io/head.hpp"
#include "io/torchscript/interpreter.hpp"

namespace kinkbound::io::script {
namespace {

constexpr size_t kMostWidths = 12;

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

}  // namespace

GraphModel read_archive(ZipArchive& zip, const std::string& folder, const ReadOptions& options) {
  Archive archive(zip, folder);
  const auto forward = [&](aten::Machine& machine, const std::vector<Value>& inputs) {
    return Interpreter(archive, machine).forward(inputs[0]);
  };
  aten::Program program(forward, {.pads_axis_by_axis = true}, options.graph_output);
  const bool is_given = !options.input_shape.empty();
  const std::optional<Shape> traced = is_given ? std::nullopt : archive.traced_shape();
  std::optional<aten::Reading> reading;
  if (is_given) {
    reading = aten::read_given(program.reader(), {options.input_shape});
  } else if (traced) {
    reading = aten::read_example(program.reader(), {*traced});
  } else {
    reading = aten::read_guessed(program.reader(), likely_sizes(archive));
  }
  GraphModel model = program.model_of(std::move(reading), !is_given && !traced);
  split_head(model);
  return model;
}

}  // namespace kinkbound::io::script
