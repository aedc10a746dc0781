#include "formats/torchscript/torchscript.hpp"

#include <algorithm>

#include "base/require.hpp"
#include "formats/aten/program.hpp"
#include "formats/torchscript/interpreter.hpp"
#include "lower/head.hpp"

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

/// The shapes that a state may have, going by the matrices that could take one: each has one, three
/// or four rows for each column. PyTorch's layers have a first axis for their cells.
aten::Shapes likely_state_shapes(const Archive& archive) {
  std::map<Index, Index> cells;
  for (const Shape& shape : archive.tensor_shapes()) {
    if (shape.size() == 2 && cells.size() < kMostWidths &&
        (shape[0] == shape[1] || shape[0] == 3 * shape[1] || shape[0] == 4 * shape[1])) {
      ++cells[shape[1]];
    }
  }
  aten::Shapes shapes;
  for (const auto& [width, count] : cells) {
    shapes.push_back({1, width});
    for (Index layers = 1; layers <= std::min<Index>(count, 8); ++layers) {
      shapes.push_back({layers, 1, width});
    }
  }
  return shapes;
}

/// For a module whose further arguments are a state of `count` tensors, which it returns. Exactly
/// one shape of them must fit.
aten::ShapeReader with_state(const aten::ShapeReader& read, size_t count,
                             const aten::Shapes& candidates) {
  return [=](const aten::Shapes& given) {
    std::optional<aten::Reading> found;
    for (const Shape& candidate : candidates) {
      aten::Shapes shapes = given;
      shapes.insert(shapes.end(), count, candidate);
      std::optional<aten::Reading> reading = read(shapes);
      const Index size = static_cast<Index>(count) * element_count(candidate);
      if (reading && reading->model.state.size >= size) {
        require(!found || found->model.state.size == reading->model.state.size,
                "the module takes states of several sizes: save it with torch.export");
        found = found ? found : std::move(reading);
      }
    }
    return found;
  };
}

}  // namespace

GraphModel read_archive(ZipArchive& zip, const std::string& folder, const ReadOptions& options) {
  Archive archive(zip, folder);
  const auto forward = [&](aten::Machine& machine, const std::vector<Value>& inputs) {
    return Interpreter(archive, machine).forward(inputs);
  };
  aten::Program program(forward, {.pads_axis_by_axis = true}, options);
  aten::ShapeReader read = program.reader();
  const size_t further = Interpreter::further_tensors(archive, !options.state.empty());
  if (further > 0) {
    require(!options.state.empty(),
            "the code needs a further argument: give `state` if that is a state which it returns, "
            "or else wrap the module in one that takes one tensor");
    read = with_state(read, further, likely_state_shapes(archive));
  }
  const bool is_given = !options.input_shape.empty();
  const std::optional<Shape> traced = is_given ? std::nullopt : archive.traced_shape();
  std::optional<aten::Reading> reading;
  if (is_given) {
    reading = aten::read_given(read, {options.input_shape});
  } else if (traced) {
    reading = aten::read_example(read, {*traced});
  } else {
    reading = aten::read_guessed(read, likely_sizes(archive));
  }
  GraphModel model = program.model_of(std::move(reading), !is_given && !traced);
  if (model.state.size == 0) {
    split_head(model);
  }
  return model;
}

}  // namespace kinkbound::io::script
