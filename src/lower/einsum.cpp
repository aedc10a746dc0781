// Einstein summation.
#include <algorithm>
#include <cctype>

#include "base/require.hpp"
#include "lower/functions.hpp"

namespace kinkbound::io::shaped {
namespace {

bool is_letter(char label) { return std::isalpha(static_cast<unsigned char>(label)) != 0; }

/// A tensor with a letter for each axis.
struct Labelled {
  Tensor tensor;
  std::string labels;

  [[nodiscard]] Shape lengths(const std::string& some) const {
    Shape shape;
    for (const char label : some) {
      shape.push_back(tensor.shape[labels.find(label)]);
    }
    return shape;
  }

  /// Its axes in this order, with the others summed.
  [[nodiscard]] Tensor arranged(TensorGraph& graph, const std::string& kept) const {
    Shape order;
    Shape summed;
    for (const char label : kept) {
      order.push_back(static_cast<Index>(labels.find(label)));
    }
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      require(labels.find(labels[axis]) == axis, "an operand repeats a letter");
      if (kept.find(labels[axis]) == std::string::npos) {
        summed.push_back(static_cast<Index>(axis));
      }
    }
    order.insert(order.end(), summed.begin(), summed.end());
    const Tensor sums =
        summed.empty() ? tensor : totals(graph, tensor, across_axes(tensor.shape, summed));
    return reshaped(graph.transpose(sums, order), lengths(kept));
  }
};

Labelled contracted(TensorGraph& graph, const Labelled& left, const Labelled& right,
                    const std::string& needed) {
  const auto has = [](const std::string& all, char label) { return all.find(label) < all.size(); };
  std::string stack;
  std::string rows;
  std::string inner;
  std::string columns;
  for (const char label : left.labels) {
    if (has(right.labels, label)) {
      (has(needed, label) ? stack : inner) += label;
    } else if (has(needed, label)) {
      rows += label;
    }
  }
  std::ranges::copy_if(right.labels, std::back_inserter(columns),
                       [&](char label) { return !has(left.labels, label) && has(needed, label); });
  require(left.lengths(stack + inner) == right.lengths(stack + inner),
          "shapes do not match: {} and {}", shape_text(left.tensor.shape),
          shape_text(right.tensor.shape));
  const Index count = entry_count(left.lengths(stack));
  const Index length = entry_count(left.lengths(inner));
  const Tensor first = reshaped(left.arranged(graph, stack + rows + inner), {count, -1, length});
  const Tensor second =
      reshaped(right.arranged(graph, stack + inner + columns), {count, length, -1});
  Shape shape = left.lengths(stack + rows);
  std::ranges::copy(right.lengths(columns), std::back_inserter(shape));
  return {reshaped(matrix_product(graph, first, second), shape), stack + rows + columns};
}

/// Puts the last `count` of some characters that are no letters in place of "...".
std::string with_ellipsis(std::string labels, size_t count) {
  const size_t dots = labels.find("...");
  if (dots != std::string::npos) {
    labels.erase(dots, 3);
  }
  require(std::ranges::all_of(labels, is_letter), "its equation is malformed");
  for (size_t k = 1; dots != std::string::npos && k <= std::min(count, kMaxRank); ++k) {
    labels.insert(dots, 1, static_cast<char>(k));
  }
  return labels;
}

/// Of one tensor or two, which may repeat a letter and broadcast. The output is one sparse step on
/// `x`, or one node of products if `weights` depends on the input too.
Tensor in_one_step(TensorGraph& graph, const Labelled& x, const Labelled& weights,
                   const std::string& output) {
  std::map<char, Index> lengths;
  for (const Labelled* operand : {&x, &weights}) {
    const Shape& own = operand->tensor.shape;
    require(own == operand->lengths(operand->labels), "it takes a diagonal of unequal axes");
    for (size_t axis = 0; axis < own.size(); ++axis) {
      Index& length = lengths.try_emplace(operand->labels[axis], 1).first->second;
      length = broadcast_shape({length}, {own[axis]})[0];
    }
  }
  std::string order = output;
  bool rounded = weights.tensor.rounded;
  for (const auto& [label, length] : lengths) {
    if (output.find(label) == std::string::npos) {
      require(is_letter(label), "its equation leaves the ellipsis out of the output");
      order += label;
      // Along an axis that only the weights have, several of them make one coefficient.
      rounded |=
          length > 1 && (x.labels.find(label) == std::string::npos || x.lengths({label})[0] == 1);
    }
  }
  Shape terms;
  std::ranges::transform(order, std::back_inserter(terms), [&](char c) { return lengths[c]; });
  const auto places_in = [&](const Labelled& operand) {
    const Shape own = broadcast_strides(operand.tensor.shape, operand.tensor.shape);
    Shape strides(order.size(), 0);
    for (size_t axis = 0; axis < own.size(); ++axis) {
      strides[order.find(operand.labels[axis])] += own[axis];
    }
    return strided(terms, strides).places;
  };
  const Places columns = places_in(x);
  const Places factors = places_in(weights);
  const Shape shape(terms.begin(), terms.begin() + std::ssize(output));
  if (!weights.tensor.is_constant()) {
    return graph.sum_products(x.tensor, columns, weights.tensor, factors, shape);
  }
  const Index count = element_count(shape);
  const Index summands = element_count(std::span(terms).subspan(shape.size()));
  const std::span<const double> numbers = weights.tensor.constants();
  require_weights(count);
  SparseRows<double> rows;
  rows.reset(x.tensor.size());
  for (Index row = 0; row < count; ++row) {
    for (Index i = row * summands; i < (row + 1) * summands; ++i) {
      rows.add(columns[i], numbers[factors[i]]);
    }
    rows.end_row();
  }
  return graph.apply(x.tensor, LinearMap(std::move(rows), rounded), shape);
}

}  // namespace

Tensor einsum(TensorGraph& graph, std::string equation, const std::vector<Tensor>& tensors) {
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string rest = equation.substr(0, arrow) + ",";
  require(!tensors.empty() && std::ranges::count(rest, ',') == std::ssize(tensors),
          "its equation does not have one term for each of its {} inputs", tensors.size());
  std::vector<Labelled> operands;
  std::string all;
  size_t spread = 0;
  for (const Tensor& tensor : tensors) {
    const std::string own = rest.substr(0, rest.find(','));
    rest.erase(0, own.size() + 1);
    const size_t count = tensor.rank() - with_ellipsis(own, 0).size();
    operands.push_back({tensor, with_ellipsis(own, count)});
    require(operands.back().labels.size() == tensor.rank(),
            "shapes do not match: its equation does not fit {}", shape_text(tensor.shape));
    spread = std::max(spread, count);
    all += operands.back().labels;
  }
  std::string once;
  std::ranges::copy_if(all, std::back_inserter(once), [&](char label) {
    return is_letter(label) && std::ranges::count(all, label) == 1;
  });
  std::ranges::sort(once);
  const std::string output =
      with_ellipsis(arrow == std::string::npos ? "..." + once : equation.substr(arrow + 2), spread);
  for (const char label : output) {
    require(all.find(label) != std::string::npos && std::ranges::count(output, label) == 1,
            "its equation has an output letter that is new or repeated");
  }
  if (graph.style().is_lazy() && operands.size() <= 2) {
    const size_t varying = operands.size() == 2 && tensors[0].is_constant() ? 1 : 0;
    operands.push_back({scalar(1), ""});
    return in_one_step(graph, operands[varying], operands[1 - varying], output);
  }
  Labelled result = operands[0];
  all.erase(0, result.labels.size());
  for (const Labelled& next : std::span(operands).subspan(1)) {
    all.erase(0, next.labels.size());
    result = contracted(graph, result, next, output + all);
  }
  return result.arranged(graph, output);
}

}  // namespace kinkbound::io::shaped
