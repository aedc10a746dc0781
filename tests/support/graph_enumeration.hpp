// The true Lipschitz constant of a small piecewise-linear graph on R^d, a ball or a box, by listing
// every cell that has an interior. Exact, and shares only the graph's storage with the library.
#pragma once

#include "model/graph.hpp"
#include "support/enumeration.hpp"
#include "support/exact_value.hpp"

namespace kinkbound::support {

inline int compare_length(const ExactRow& vector, Norm norm, const Exact& bound) {
  if (norm == Norm::l2) {
    return sgn(inner(vector, vector) - bound * bound);
  }
  Exact length;
  for (const Exact& entry : vector) {
    length = norm == Norm::l1 ? Exact(length + abs(entry)) : std::max<Exact>(length, abs(entry));
  }
  return sgn(length - bound);
}

/// The sign of |J| - bound, over the corners of the inputs' unit ball or of the outputs' dual one.
inline int compare_mixed_norm(const Jacobian& jacobian, Norm from, Norm into, const Exact& bound) {
  if (from == Norm::l2 && into == Norm::l2) {
    return compare_spectral_norm(jacobian, bound);
  }
  const bool of_outputs = from == Norm::l2;
  Jacobian images = of_outputs ? jacobian : Jacobian(jacobian[0].size());
  for (size_t k = 0; k < images.size() && !of_outputs; ++k) {
    for (const ExactRow& row : jacobian) {
      images[k].push_back(row[k]);
    }
  }
  const bool cube = of_outputs ? into == Norm::l1 : from == Norm::linf;
  int sign = -1;
  for (size_t corner = 0; corner < (cube ? size_t{1} << images.size() : images.size()); ++corner) {
    ExactRow image = cube ? ExactRow(images[0].size()) : images[corner];
    for (size_t k = 0; k < images.size() && cube; ++k) {
      add_multiple(image, (corner >> k) % 2 == 0 ? 1 : -1, images[k]);
    }
    sign = std::max(sign, compare_length(image, of_outputs ? Norm::l2 : into, bound));
  }
  return sign;
}

class GraphEnumeration {
 public:
  /// The vectors of the question's domain must be written out.
  GraphEnumeration(const Graph& graph, const Question& question)
      : nodes_(graph.nodes()), question_(question), values_(nodes_.size()) {
    const DomainCell domain(question.domain, graph.inputs());
    for (Index k = 0; k < graph.inputs(); ++k) {
      values_[0].push_back({ExactRow(domain.free.size()), domain.origin[k]});
    }
    for (size_t k = 0; k < domain.free.size(); ++k) {
      values_[0][domain.free[k]].normal[k] = 1;
    }
    free_ = domain.free;
    visit(1, 0, domain.cell);
  }

  /// The sign of L - bound.
  [[nodiscard]] int compare(Norm norm, double bound) const {
    return compare_largest_norm(jacobians_, norm, bound);
  }

  /// The same in the question's own norms and scales.
  [[nodiscard]] int compare(double bound) const {
    int sign = -1;
    for (const Jacobian& jacobian : jacobians_) {
      sign =
          std::max(sign, compare_mixed_norm(in_scales(jacobian), question_.norm,
                                            question_.output_norm.value_or(question_.norm), bound));
    }
    return sign;
  }

 private:
  [[nodiscard]] Jacobian in_scales(Jacobian jacobian) const {
    const Index first = question_.margin ? question_.margin->first : question_.output.value_or(0);
    for (size_t i = 0; i < jacobian.size(); ++i) {
      for (size_t k = 0; k < free_.size(); ++k) {
        Exact& entry = jacobian[i][k];
        entry *= question_.inputs.empty() ? 1 : std::ranges::count(question_.inputs, free_[k]);
        entry *= question_.input_scale.size() > 0 ? question_.input_scale[free_[k]] : 1;
        entry /= question_.output_scale.size() > 0 ? question_.output_scale[first + i] : 1;
      }
    }
    return jacobian;
  }

  /// An affine function of the free inputs.
  using Affine = HalfSpace;

  static Affine scaled_and_shifted(const Affine& form, const Exact& factor, const Exact& shift) {
    Affine result{ExactRow(form.normal.size()), factor * form.offset + shift};
    add_multiple(result.normal, factor, form.normal);
    return result;
  }

  [[nodiscard]] Affine pre_activation(const GraphNode& node, Index entry) const {
    Affine sum{ExactRow(values_[0][0].normal.size()), node.bias[entry]};
    for (const GraphTerm& term : node.terms) {
      term.step.for_each_in_row(entry, [&](Index k, double weight) {
        add_multiple(sum.normal, weight, values_[term.source][k].normal);
        sum.offset += weight * values_[term.source][k].offset;
      });
    }
    return sum;
  }

  void record() {
    const std::vector<Affine>& outputs = values_.back();
    Jacobian jacobian;
    if (question_.margin) {
      jacobian = {outputs[question_.margin->first].normal};
      add_multiple(jacobian[0], -1, outputs[question_.margin->second].normal);
    }
    for (Index k = 0; k < std::ssize(outputs) && !question_.margin; ++k) {
      if (question_.output.value_or(k) == k) {
        jacobian.push_back(outputs[k].normal);
      }
    }
    jacobians_.insert(std::move(jacobian));
  }

  void visit(size_t index, Index entry, const OpenCell& cell) {
    if (index == nodes_.size()) {
      return record();
    }
    const GraphNode& node = nodes_[index];
    if (entry == node.size()) {
      return visit(index + 1, 0, cell);
    }
    values_[index].resize(node.size());
    Affine& value = values_[index][entry];
    const Affine u = value = pre_activation(node, entry);
    if (!node.has_units() || u.normal == ExactRow(u.normal.size())) {
      value.offset =
          node.has_units() ? exact_activation_value(node.activation(entry), u.offset) : u.offset;
      return visit(index, entry + 1, cell);
    }
    const Activation& activation = node.activation(entry);
    const std::vector<double>& breakpoints = activation.breakpoints();
    for (size_t piece = 0; piece <= breakpoints.size(); ++piece) {
      OpenCell part = cell;
      if ((piece > 0 && !part.cut(scaled_and_shifted(u, 1, -breakpoints[piece - 1]))) ||
          (piece < breakpoints.size() &&
           !part.cut(scaled_and_shifted(u, -1, breakpoints[piece])))) {
        continue;
      }
      const Exact end =
          breakpoints.empty() ? 0 : breakpoints[std::min(piece, breakpoints.size() - 1)];
      const Exact slope = activation.slopes()[piece];
      value = scaled_and_shifted(u, slope, exact_activation_value(activation, end) - slope * end);
      visit(index, entry + 1, part);
    }
  }

  const std::vector<GraphNode>& nodes_;
  Question question_;
  std::vector<Index> free_;
  std::vector<std::vector<Affine>> values_;
  std::set<Jacobian> jacobians_;
};

}  // namespace kinkbound::support
