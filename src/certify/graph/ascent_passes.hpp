// The passes through a graph that give p' J(x) q, its gradient in x, and the power method's next p
// and q, for a batch of points at once.
#pragma once

#include "certify/graph/ascent_node.hpp"
#include "certify/graph/ascent_space.hpp"
#include "model/batch.hpp"

namespace kinkbound {

/// Makes each column the vector of length 1 in `norm` that it has the largest product with, and
/// returns those products.
template <typename T>
ColumnNumbers<T> steepest_columns(MatrixOf<T>& columns, Norm norm) {
  using Row = ColumnNumbers<T>;
  T* const entries = columns.data();
  Row largest = Row::Constant(columns.cols(), std::numeric_limits<T>::min());
  for_each_entry(columns, [entries, most = largest.data()](Index /*row*/, Index c, Index k) {
    most[c] = std::abs(entries[k]) > most[c] ? std::abs(entries[k]) : most[c];
  });
  if (norm == Norm::l2) {
    scale_columns<T>(columns, largest.inverse());
    const Row lengths = column_sums(columns, [entries](Index /*row*/, Index k) {
                          return entries[k] * entries[k];
                        }).sqrt();
    scale_columns<T>(columns, (lengths + std::numeric_limits<T>::epsilon()).inverse());
    return lengths * largest;
  }
  Row products = Row::Zero(columns.cols());
  for_each_entry(columns, [entries, all = norm == Norm::linf, most = largest.data(),
                           product = products.data()](Index /*row*/, Index c, Index k) {
    const T size = std::abs(entries[k]);
    const bool taken = all | ((size == most[c]) & (product[c] == 0));
    product[c] += taken ? size : 0;
    entries[k] = taken ? std::copysign(T{1}, entries[k]) : 0;
  });
  return products;
}

template <typename T>
class AscentPasses {
 public:
  /// `problem` and `space` must outlive it.
  AscentPasses(const proof::GraphProblem& problem, const AscentSpace& space, bool on_sphere,
               Index width)
      : problem_(problem),
        on_sphere_(on_sphere),
        origin_(space.origin.cast<T>()),
        scales_(space.scales.cast<T>()),
        values_(space.value_nodes),
        tangents_(space.tangent_nodes),
        places_(space.value_nodes[0].size(), width),
        outputs_(problem.outputs(), width) {
    values_.resize(width);
    tangents_.resize(width);
    for (const GraphNode& node : space.value_nodes) {
      biases_.emplace_back(node.bias.cast<T>());
      nodes_.push_back(AscentNode<T>::make(node));
      last_bent_ = nodes_.back() ? std::ssize(nodes_) - 1 : last_bent_;
    }
  }

  /// The points, in the space's coordinates, and their output directions p.
  MatrixOf<T>& places() { return places_; }
  MatrixOf<T>& outputs() { return outputs_; }

  /// Notes each node's Jacobian at the places. smoothing_of(node, pre-activations) says how.
  template <typename SmoothingOf>
  void evaluate(const SmoothingOf& smoothing_of) {
    values_[0] = places_;
    if (scales_.size() > 0) {
      scale_rows(values_[0]);
      add_to_rows(values_[0], origin_);
    }
    values_.forward(
        [&](Index index) {
          add_to_rows(values_[index], biases_[index]);
          if (nodes_[index]) {
            nodes_[index]->activate(values_[index], smoothing_of(index, values_[index]));
          }
        },
        last_bent_);
  }

  /// Moves p to the best for q, and returns p' J q.
  ColumnNumbers<T> push_tangents(bool for_gradient) {
    tangents_.forward([&](Index index) {
      if (nodes_[index]) {
        nodes_[index]->push_tangents(tangents_[index], for_gradient);
      }
    });
    outputs_ = tangents_.output();
    return steepest_columns(outputs_, dual(problem_.slices.output_norm()));
  }

  /// Moves q to the best for p.
  void pull_adjoints() {
    pull_adjoints_with([](Index /*index*/) {});
  }

  /// The same, after tangents were pushed for the gradient. Returns the gradient in the places.
  MatrixOf<T>& pull_adjoints_and_gradient() {
    values_.output().setZero();
    pull_adjoints_with([&](Index index) {
      if (nodes_[index]) {
        nodes_[index]->pull_gradient(values_[index], tangents_[index]);
      }
      values_.push(index);
    });
    if (scales_.size() > 0) {
      scale_rows(values_[0]);
    }
    return values_[0];
  }

 private:
  using Column = Eigen::Matrix<T, -1, 1>;

  static void add_to_rows(MatrixOf<T>& batch, const Column& terms) {
    for_each_entry(batch, [entries = batch.data(), term = terms.data()](
                              Index row, Index /*column*/, Index k) { entries[k] += term[row]; });
  }

  void scale_rows(MatrixOf<T>& batch) const {
    for_each_entry(batch, [entries = batch.data(), scale = scales_.data()](
                              Index row, Index /*column*/, Index k) { entries[k] *= scale[row]; });
  }

  template <typename AtNode>
  void pull_adjoints_with(const AtNode& at_node) {
    tangents_.output() = outputs_;
    tangents_.backward([&](Index index) {
      at_node(index);
      if (nodes_[index]) {
        nodes_[index]->pull_adjoints(tangents_[index]);
      }
    });
    if (on_sphere_) {
      const ColumnNumbers<T> along = (tangents_[0].array() * places_.array()).colwise().sum();
      tangents_[0].array() -= places_.array().rowwise() * along;
    }
    const auto scale = [&] {
      if (problem_.slices.is_scaled()) {
        tangents_[0].array().colwise() *= problem_.slices.input_scales().array().template cast<T>();
      }
    };
    scale();
    steepest_columns(tangents_[0], problem_.slices.input_norm());
    scale();
  }

  const proof::GraphProblem& problem_;
  bool on_sphere_;
  Column origin_;
  Column scales_;
  /// On the way back these hold the gradient in x, and the adjoints.
  GraphBatch<T> values_;
  GraphBatch<T> tangents_;
  std::vector<Column> biases_;
  std::vector<std::unique_ptr<AscentNode<T>>> nodes_;
  /// No value after this node changes the Jacobian.
  Index last_bent_ = 0;
  MatrixOf<T> places_;
  MatrixOf<T> outputs_;
};

}  // namespace kinkbound
