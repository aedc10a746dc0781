#include "certify/graph/ascent_space.hpp"

#include "certify/graph/walls.hpp"
#include "certify/splitting.hpp"
#include "certify/vectors.hpp"
#include "model/curves.hpp"

namespace kinkbound {
namespace {

/// Of the mean of the Gram matrix's diagonal.
constexpr double kRegularisation = 1e-4;
constexpr Index kLargestWhitening = 1024;
/// No box that is smaller is looked at for vast sides.
constexpr double kOrdinaryReach = 256;
constexpr double kFarthestPlace = 1e6;

/// The Cholesky factor of gram + share * (its mean diagonal), or an empty matrix.
Matrix regular_factor(Matrix gram, double share) {
  gram.diagonal().array() += share * gram.diagonal().mean();
  return cholesky(gram) ? Matrix(gram.triangularView<Eigen::Lower>()) : Matrix();
}

/// The first node with units, if it is a small dense layer at the end of a plain chain. Otherwise
/// 0.
Index whitened_node(const proof::GraphProblem& problem) {
  for (Index index = 1; index < problem.size(); ++index) {
    const GraphNode& node = problem.nodes[index];
    if (problem.last_reader[index - 1] != index || node.terms.size() != 1) {
      return 0;
    }
    const LinearOperator& step = node.terms[0].step;
    if (node.has_units()) {
      const bool small = std::min(node.size(), problem.inputs()) <= kLargestWhitening &&
                         node.size() * problem.inputs() <= 4 * step.rows() * step.cols();
      return step.kind() == LinearOperator::Kind::dense && small ? index : 0;
    }
  }
  return 0;
}

/// Makes `layer` all that lies between the input and node `index`.
void start_with(std::vector<GraphNode>& nodes, Index index, Matrix layer) {
  for (Index before = 0; before < index; ++before) {
    nodes[before].bias.setZero(layer.cols());
    for (GraphTerm& term : nodes[before].terms) {
      term.step = LinearOperator::identity(layer.cols());
    }
  }
  nodes[index].terms[0].step = LinearOperator::dense(std::move(layer));
}

}  // namespace

AscentSpace::AscentSpace(const proof::GraphProblem& problem)
    : origin(Vector::Zero(problem.inputs())),
      open(Vector::Zero(problem.inputs())),
      scales(Vector::Ones(problem.inputs())),
      value_nodes(problem.nodes),
      tangent_nodes(problem.nodes) {
  const Domain& domain = problem.domain;
  if (domain.kind() == Domain::Kind::box) {
    origin = (domain.lower() + domain.upper()) / 2;
    scales = (domain.upper() - domain.lower()) / 2;
    most = Vector::Ones(problem.inputs());
    least = -most;
    const double scale =
        scales.maxCoeff() > kOrdinaryReach ? kink_scale(problem) : proof::kUnproved;
    for (Index k = 0; k < problem.inputs() && scale < proof::kUnproved; ++k) {
      const proof::Interval side = proof::bounds_of_input(domain, k);
      if (const std::optional<double> length = scale_of_vast_side(side, scale)) {
        origin[k] = std::clamp(0.0, side.low, side.high);
        scales[k] = *length;
        least[k] = std::max((side.low - origin[k]) / *length, -kFarthestPlace);
        most[k] = std::min((side.high - origin[k]) / *length, kFarthestPlace);
        open[k] = 1;
      }
    }
    return;
  }
  if (domain.radius() > 0) {
    origin = domain.center();
    scales *= domain.radius();
    return;
  }
  open.setOnes();
  const Index first_units = whitened_node(problem);
  if (first_units == 0) {
    return;
  }
  Matrix layer = problem.nodes[first_units].terms[0].step.weight();
  Vector bias = problem.nodes[first_units].bias;
  for (Index index = first_units - 1; index > 0; --index) {
    const GraphNode& node = problem.nodes[index];
    bias += witness::times(layer, node.bias);
    Matrix columns(node.terms[0].step.cols(), layer.rows());
    node.terms[0].step.apply_transposed<double>(columns, Matrix(layer.transpose()), false);
    layer = columns.transpose();
  }
  const bool wide = layer.rows() < layer.cols();
  const Index size = std::min(layer.rows(), layer.cols());
  Matrix gram = Matrix::Zero(size, size);
  add_gram(gram, wide ? View<const double>(layer) : transposed(layer));
  const Matrix factor = regular_factor(gram, kRegularisation);
  if (factor.size() == 0) {
    return;
  }
  basis = Matrix::Identity(size, size);
  solve_right(basis, transposed(factor));
  Matrix first;
  if (wide) {
    solve_right(basis, factor);
    first = Matrix::Identity(size, size) - kRegularisation * gram.diagonal().mean() * basis;
  } else {
    first = product(layer, basis);
  }
  open.setOnes(size);
  centre.setZero(size);
  if (const Units* units = problem.nodes[first_units].rule.units();
      units != nullptr && has_symmetry((*units)[0], SmoothCurve::Symmetry::sigmoidal)) {
    centre = -witness::combine(first, bias);
    bias += witness::times(first, centre);
  }
  start_with(value_nodes, first_units, std::move(first));
  value_nodes[first_units].bias = bias;
  scales.resize(0);
  if (wide && problem.slices.input_norm() == Norm::l2 && !problem.slices.is_scaled()) {
    start_with(tangent_nodes, first_units, factor);
  }
  wide_layer = wide ? std::move(layer) : Matrix();
}

Vector AscentSpace::point(const Vector& place) const {
  if (scales.size() > 0) {
    return origin + scales.cwiseProduct(place);
  }
  const Vector lifted = witness::times(basis, place + centre);
  return wide_layer.size() > 0 ? witness::combine(wide_layer, lifted) : lifted;
}

}  // namespace kinkbound
