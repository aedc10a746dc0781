#include "model/pass.hpp"

namespace kinkbound {
namespace {

/// Replaces each entry u by function(its unit's activation, u).
template <typename Function>
void map_units(const Units& units, Matrix& block, const Function& function) {
  for (Index unit = 0; unit < block.rows(); ++unit) {
    for (const Activation& activation = units[unit]; double& entry : block.row(unit)) {
      entry = function(activation, entry);
    }
  }
}

/// Lets change(column, entries) rewrite each column.
template <typename Change>
void map_columns(Matrix& block, const Change& change) {
  Vector entries;
  for (Index column = 0; column < block.cols(); ++column) {
    entries = block.col(column);
    change(column, std::span(entries.data(), entries.size()));
    block.col(column) = entries;
  }
}

void apply_rule(const NodeRule& rule, Matrix& block) {
  rule.visit([](Affine) {},
             [&](const Units& units) {
               if (rule.is_relu()) {
                 block = (block.array() <= 0).select(0, block);
               } else {
                 map_units(units, block, [](const Activation& own, double u) { return own(u); });
               }
             },
             [&](const Coupling& coupling) {
               map_columns(block, [&](Index, std::span<double> u) { coupling.value(u, u); });
             });
}

}  // namespace

Matrix GraphPass::run(const Rows& points, bool keep_sums) {
  if (keep_sums) {
    sums_.resize(nodes_.size());
    slopes_.resize(nodes_.size());
    has_slopes_.assign(nodes_.size(), false);
  }
  batch_.resize(points.rows());
  batch_[0] = points.transpose();
  batch_.forward([&](Index index) {
    const GraphNode& node = nodes_[index];
    Matrix& block = batch_[index];
    if (block.cols() == 1) {
      block += node.bias;
    } else {
      for (Index entry = 0; entry < block.rows(); ++entry) {
        block.row(entry).array() += node.bias[entry];
      }
    }
    if (keep_sums && node.has_units()) {
      sums_[index] = block;
    }
    apply_rule(node.rule, block);
  });
  return batch_.output().transpose();
}

const Matrix& GraphPass::slopes(Index node) {
  const NodeRule& rule = nodes_[node].rule;
  if (rule.units() == nullptr) {
    return sums_[node];
  }
  if (!has_slopes_[node] && rule.is_relu()) {
    slopes_[node] = (sums_[node].array() > 0).cast<double>();
  } else if (!has_slopes_[node]) {
    slopes_[node] = sums_[node];
    map_units(*rule.units(), slopes_[node],
              [](const Activation& own, double u) { return own.slope(u); });
  }
  has_slopes_[node] = true;
  return slopes_[node];
}

void GraphPass::times_jacobian(Index index, decltype(&Coupling::tangent) through_coupling) {
  Matrix& block = batch_[index];
  const bool one_point = sums_[index].cols() == 1;
  nodes_[index].rule.visit(
      [](Affine) {},
      [&](const Units&) {
        if (one_point) {
          block = slopes(index).col(0).asDiagonal() * block;
        } else {
          block.array() *= slopes(index).array();
        }
      },
      [&](const Coupling& coupling) {
        map_columns(block, [&](Index column, std::span<double> entries) {
          const Vector u = sums_[index].col(one_point ? 0 : column);
          (coupling.*through_coupling)({u.data(), entries.size()}, entries, entries);
        });
      });
}

Matrix GraphPass::tangents(const Rows& directions) {
  batch_.resize(directions.rows());
  batch_[0] = directions.transpose();
  batch_.forward([&](Index index) { times_jacobian(index, &Coupling::tangent); });
  return batch_.output().transpose();
}

Matrix GraphPass::gradients(const Rows& weights) {
  batch_.resize(weights.rows());
  batch_.output() = weights.transpose();
  batch_.backward([&](Index index) { times_jacobian(index, &Coupling::adjoint); });
  return batch_[0].transpose();
}

}  // namespace kinkbound
