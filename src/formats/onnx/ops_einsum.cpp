// Einstein summation over one tensor or two.
#include <algorithm>
#include <map>
#include <utility>

#include "base/require.hpp"
#include "formats/onnx/bridge.hpp"
#include "formats/onnx/operators.hpp"

namespace kinkbound::io {
namespace {

/// One for each axis: a letter, or for the axes under an ellipsis, -1 for the last, -2, and so on.
using AxisLabels = std::vector<int>;

constexpr std::string_view kEllipsis = "...";

Index letter_count(std::string_view term) {
  return std::ranges::count_if(term, [](char c) { return c != '.'; });
}

AxisLabels term_labels(std::string_view term, Index ellipsis_axes) {
  AxisLabels labels;
  const size_t ellipsis = term.find(kEllipsis);
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == ellipsis) {
      for (Index axis = -ellipsis_axes; axis < 0; ++axis) {
        labels.push_back(static_cast<int>(axis));
      }
      i += kEllipsis.size() - 1;
    } else {
      const char c = term[i];
      require(('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z'), "its 'equation' is malformed");
      labels.push_back(static_cast<unsigned char>(c));
    }
  }
  return labels;
}

struct EinsumEquation {
  std::vector<AxisLabels> operands;
  AxisLabels output;
  std::map<int, Index> lengths;

  void add_operand(std::string_view term, const Tensor& tensor) {
    const AxisLabels labels = term_labels(term, tensor.rank() - letter_count(term));
    require(labels.size() == tensor.shape.size(), "its 'equation' does not fit the shape {}",
            shape_text(tensor.shape));
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      const Index first_length =
          tensor.shape[std::ranges::find(labels, labels[axis]) - labels.begin()];
      require(first_length == tensor.shape[axis], "it takes a diagonal of unequal axes");
      Index& length = lengths.try_emplace(labels[axis], 1).first->second;
      length = broadcast_shape({length}, {tensor.shape[axis]})[0];
    }
    operands.push_back(labels);
  }

  [[nodiscard]] Index ellipsis_axes() const {
    return std::distance(lengths.begin(), lengths.lower_bound(0));
  }

  void set_output(std::string_view term) {
    output = term_labels(term, ellipsis_axes());
    require(std::ssize(output) == letter_count(term) + ellipsis_axes(),
            "its 'equation' leaves the ellipsis out of the output");
    for (const int label : output) {
      require(lengths.contains(label) && std::ranges::count(output, label) == 1,
              "its 'equation' has an output letter that is new or repeated");
    }
  }

  /// The ellipsis, then the letters that occur once, in order.
  void imply_output(std::string_view terms) {
    for (const auto& [label, length] : lengths) {
      if (label < 0 || std::ranges::count(terms, label) == 1) {
        output.push_back(label);
      }
    }
  }
};

EinsumEquation einsum_equation(Node& node) {
  std::string text = node.text("equation").value_or("");
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::string_view terms = std::string_view(text).substr(0, arrow);
  require(std::cmp_equal(std::ranges::count(terms, ',') + 1, node.input_count()),
          "its 'equation' does not have one term for each of its {} inputs", node.input_count());
  EinsumEquation equation;
  const size_t comma = terms.find(',');
  equation.add_operand(terms.substr(0, comma), node.input(0));
  if (comma != std::string_view::npos) {
    equation.add_operand(terms.substr(comma + 1), node.input(1));
  }
  if (arrow == std::string::npos) {
    equation.imply_output(terms);
  } else {
    equation.set_output(std::string_view(text).substr(arrow + 2));
  }
  return equation;
}

// How far a tensor's place moves with each label of `order`.
Shape label_strides(const AxisLabels& order, const AxisLabels& labels, const Shape& shape) {
  const Shape own = broadcast_strides(shape, shape);
  Shape strides(order.size(), 0);
  for (size_t axis = 0; axis < labels.size(); ++axis) {
    strides[std::ranges::find(order, labels[axis]) - order.begin()] += own[axis];
  }
  return strides;
}

Tensor read_einsum(Node& node) {
  EinsumEquation equation = einsum_equation(node);
  equation.operands.resize(2);
  const size_t varying = node.has_input(1) && node.input(0).is_constant() ? 1 : 0;
  const Tensor& tensor = node.input(varying);
  const Tensor weights = node.has_input(1) ? node.input(1 - varying) : scalar(1);

  AxisLabels order = equation.output;
  for (const auto& [label, length] : equation.lengths) {
    if (std::ranges::count(equation.output, label) == 0) {
      order.push_back(label);
    }
  }
  Shape lengths;
  for (const int label : order) {
    lengths.push_back(equation.lengths[label]);
  }
  const Shape shape(lengths.begin(), lengths.begin() + std::ssize(equation.output));
  const Index rows = element_count(shape);
  const Index summands = element_count(std::span(lengths).subspan(shape.size()));
  SparseWriter::require_entries(rows);
  const Shape strides = label_strides(order, equation.operands[varying], tensor.shape);
  const auto columns = strided_indices(lengths, strides);
  const auto factors =
      strided_indices(lengths, label_strides(order, equation.operands[1 - varying], weights.shape));
  if (!weights.is_constant()) {
    Bridge bridge(node);
    const shaped::Tensor first = bridge.from(tensor);
    return bridge.result(
        bridge.graph().sum_products(first, columns, bridge.from(weights), factors, shape));
  }

  SparseWriter map;
  SparseWriter::require_entries(std::ssize(columns));
  for (Index row = 0; row < rows; ++row) {
    for (Index i = row * summands; i < (row + 1) * summands; ++i) {
      map.add(columns[i], weights.values()[factors[i]]);
    }
    map.end_row();
  }
  // A sum along an axis that only the weights have puts several of them into one coefficient.
  bool rounded = weights.offset.rounded();
  for (size_t axis = shape.size(); axis < lengths.size(); ++axis) {
    rounded = rounded || (strides[axis] == 0 && lengths[axis] > 1);
  }
  return mapped({std::move(map), tensor.size(), rounded}, tensor, shape);
}

}  // namespace

std::span<const Operator> einsum_operators() {
  static constexpr Operator kTable[] = {{"Einsum", Role::layer, 2, read_einsum}};
  return kTable;
}

}  // namespace kinkbound::io
