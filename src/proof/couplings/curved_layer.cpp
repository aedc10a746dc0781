#include "proof/couplings/curved_layer.hpp"

#include <numeric>

#include "proof/graph/taylor.hpp"

namespace kinkbound::proof {
namespace {

/// With fewer inputs the rows are too alike to gain, and with more units the factor costs too much.
constexpr Index kLeastCurvedInputs = 16;
constexpr Index kMostCurvedUnits = 4096;

bool suits_curving(const GraphNode& node) {
  return node.rule.units() != nullptr && node.activations().size() == 1 &&
         !node.activation(0).is_piecewise_linear() && node.terms.size() == 1 &&
         node.terms[0].source == 0 && node.terms[0].step.kind() == LinearOperator::Kind::dense &&
         node.terms[0].step.cols() >= kLeastCurvedInputs &&
         larger(node.size(), node.terms[0].step.cols()) <= kMostCurvedUnits &&
         largest_entry(node.terms[0].step.weight().cwiseAbs()) < 1e30;
}

/// F F' is at least the matrix of the squared products of the rows. The errors of that matrix and
/// of its factorisation are shares of a_i a_j, for a = |w|^2, and so under n diag(a^2) times those.
Matrix factor_of_squared_products(const Matrix& weight, Index columns) {
  const Index size = weight.rows();
  Matrix factor = Matrix::Zero(size, columns);
  auto gram = factor.leftCols(size);
  add_gram(gram, weight);
  gram = gram.cwiseAbs2();
  const double share = static_cast<double>(size) * chain_error(4 * weight.cols() + 2 * size);
  gram.diagonal() = gram.diagonal().array() * (1 + share) + 1e-200;
  const Vector diagonal = gram.diagonal();
  if (!cholesky(gram)) {
    gram = (static_cast<double>(2 * size) * diagonal).cwiseSqrt().asDiagonal();
  }
  gram.triangularView<Eigen::StrictlyUpper>().setZero();
  return factor;
}

}  // namespace

CurvedLayer::CurvedLayer(const GraphProblem& problem) : problem_(problem) {
  const auto found = std::ranges::find_if(problem.nodes, suits_curving);
  node_ = found == problem.nodes.end() ? 0 : found - problem.nodes.begin();
}

Index CurvedLayer::add_tangent(TangentBuilder& builder, const Ranges& ranges) {
  const GraphNode& node = problem_.nodes[node_];
  const Matrix& weight = node.terms[0].step.weight();
  const Index tied = larger(node.size(), weight.cols());
  if (!factor_) {
    factor_ = LinearOperator::dense(factor_of_squared_products(weight, tied));
  }
  const Vector sizes = weight.cwiseAbs() * region_.center.cwiseAbs() + node.bias.cwiseAbs();
  std::vector<Interval> slopes;
  Vector curvatures = Vector::Zero(node.size());
  for (Index j = 0; j < node.size(); ++j) {
    const UnitBounds& unit = ranges.units[problem_.first_unit[node_] + j];
    const double center = weight.row(j).dot(region_.center) + node.bias[j];
    slopes.push_back(unit.slopes);
    if (!is_bounded(unit.range) || !strictly_inside(center, unit.range)) {
      continue;
    }
    const SlopeLine line = slope_line_on(node.activation(0), center, unit.range);
    const double misplaced = chain_error(weight.cols() + 2) * sizes[j] + kUnderflow;
    const Interval rest = around(line.slope, line.error) + line.curvature * around(0, misplaced);
    if (is_bounded(rest)) {
      slopes.back() = rest;
      curvatures[j] = line.curvature;
    }
  }
  std::vector<Index> padded(tied, -1);
  std::iota(padded.begin(), padded.begin() + weight.cols(), 0);
  const Index stray =
      builder.tied_units({{0, LinearOperator::gather(padded, weight.cols())}},
                         std::vector<Interval>{{-region_.radius, region_.radius}}, tied);
  const Index bent = builder.sum({{stray, *factor_}}, node.size());
  const Index straight = builder.units(node.terms, slopes);
  return builder.sum({{bent, LinearOperator::diagonal(curvatures)},
                      {straight, LinearOperator::identity(node.size())}},
                     node.size());
}

}  // namespace kinkbound::proof
