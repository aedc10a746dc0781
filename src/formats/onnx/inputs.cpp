#include "formats/onnx/inputs.hpp"

#include <algorithm>
#include <utility>

#include "formats/containers/file.hpp"
#include "formats/onnx/stored_tensor.hpp"
#include "formats/weights/layer_names.hpp"
#include "kinkbound_onnx.pb.h"

namespace kinkbound::io {
namespace {

// With 0 for an axis that neither the file nor `given` fixes.
Shape declared_shape(const onnx::ValueInfoProto& input, const Shape& given) {
  const auto& type = input.type().tensor_type();
  require(type.has_shape() || !given.empty(),
          "the input {} has no shape: give it with `input_shape`", in_quotes(input.name()));
  Shape shape(type.has_shape() ? 0 : given.size() + 1, 0);
  for (const auto& axis : type.shape().dim()) {
    shape.push_back(std::max<Index>(axis.dim_value(), 0));
  }
  // A long batch need not be read as a whole.
  element_count(std::span(shape).subspan(shape.size() >= 2 ? 1 : 0));
  const auto fits = [](Index wanted, Index fixed) { return fixed == 0 || fixed == wanted; };
  require(given.empty() || (given.size() <= shape.size() && given.size() + 1 >= shape.size() &&
                            std::equal(given.rbegin(), given.rend(), shape.rbegin(), fits)),
          "`input_shape` is {}, but the input {} has the shape {}, with 0 for an open axis",
          shape_text(given), in_quotes(input.name()), shape_text(shape));
  std::copy(given.rbegin(), given.rend(), shape.rbegin());
  return shape;
}

bool leaves_its_size_open(const onnx::ValueInfoProto* input) {
  const auto& type = input->type().tensor_type();
  const auto& axes = type.shape().dim();
  return !type.has_shape() ||
         (!axes.empty() && std::any_of(axes.begin() + 1, axes.end(),
                                       [](const auto& axis) { return axis.dim_value() <= 0; }));
}

bool has_rows(const GraphInputs::Part& part) { return part.shape.size() >= 2; }

}  // namespace

GraphInputs::GraphInputs(const Subgraph& subgraph, const Shape& given, Notes& notes) {
  const bool single = subgraph.inputs.size() == 1;
  require(single || given.empty() || std::ranges::any_of(subgraph.inputs, leaves_its_size_open),
          "each of the graph's {} inputs states its shape: leave out `input_shape`",
          subgraph.inputs.size());
  const auto takes_given = [&](const onnx::ValueInfoProto* input) {
    return single || (leaves_its_size_open(input) &&
                      std::ranges::count(subgraph.state_inputs, input->name()) == 0);
  };
  for (const onnx::ValueInfoProto* input : subgraph.inputs) {
    parts.push_back({input->name(), declared_shape(*input, takes_given(input) ? given : Shape()),
                     onnx_element(input->type().tensor_type().elem_type())});
    require(is_float(parts.back().element),
            "the input {} holds integers, but a slope needs real inputs", in_quotes(input->name()));
  }
  open_batch = std::ranges::all_of(
      parts, [](const Part& part) { return !part.shape.empty() && part.shape[0] == 0; });
  const size_t first_noted = open_batch && std::ranges::any_of(parts, has_rows) ? 1 : 0;
  for (Part& part : parts) {
    for (size_t axis = 0; axis < part.shape.size(); ++axis) {
      // A state's batch may be any of its axes.
      const bool is_noted =
          subgraph.state_inputs.empty()
              ? axis >= first_noted
              : axis > 0 && std::ranges::count(subgraph.state_inputs, part.name) == 0;
      if (part.shape[axis] == 0 && is_noted) {
        note_open_axis(part, axis, notes);
      }
      part.shape[axis] = std::max<Index>(part.shape[axis], 1);
    }
  }
  if (!single) {
    notes.assume(fmt::format("the inputs {} are joined in that order", names()));
  }
}

void GraphInputs::note_open_axis(const Part& part, size_t axis, Notes& notes) const {
  notes.assume(fmt::format("axis {} of the input {} has no fixed length: taken as 1", axis,
                           in_quotes(part.name)));
  if (axis > 0 || std::ranges::none_of(parts, has_rows)) {
    notes.guess(fmt::format("1 as the length of axis {}", axis), "give `input_shape`");
  }
}

std::string GraphInputs::names() const {
  std::vector<std::string> quoted;
  std::ranges::transform(parts, std::back_inserter(quoted),
                         [](const Part& part) { return in_quotes(part.name); });
  return listed(quoted);
}

std::optional<Index> GraphInputs::fixed_batch() const {
  const auto found = std::ranges::find_if(parts, has_rows);
  const auto agrees = [&](const Part& part) {
    return !part.shape.empty() && part.shape[0] == found->shape[0];
  };
  return found != parts.end() && found->shape[0] > 1 && std::ranges::all_of(parts, agrees)
             ? std::optional(found->shape[0])
             : std::nullopt;
}

GraphInputs GraphInputs::with_rows(Index count) const {
  GraphInputs changed = *this;
  changed.rows_ = count;
  for (Part& part : changed.parts) {
    part.shape[0] = count;
  }
  return changed;
}

Shape GraphInputs::joined_shape() const {
  Index total = 0;
  for (const Part& part : parts) {
    total += element_count(part.shape);
  }
  return parts.size() == 1 ? parts[0].shape : Shape{total};
}

std::vector<Tensor> GraphInputs::cut_from(shaped::TensorGraph& graph) const {
  const shaped::Tensor table = shaped::reshaped(graph.input(), {rows_, -1});
  std::vector<Tensor> tensors;
  Index end = 0;
  for (const Part& part : parts) {
    const Index first = std::exchange(end, end + element_count(part.shape) / rows_);
    tensors.emplace_back(
        shaped::reshaped(parts.size() == 1 ? table : graph.slice(table, 1, first, end), part.shape),
        part.element);
  }
  return tensors;
}

}  // namespace kinkbound::io
