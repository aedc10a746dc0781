#include "certify/graph/ascent_space.hpp"

#include "certify/graph/walls.hpp"
#include "certify/splitting.hpp"
#include "certify/vectors.hpp"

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

}  // namespace

AscentSpace::AscentSpace(const proof::GraphProblem& problem)
    : origin(Vector::Zero(problem.inputs())),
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
        vast.conservativeResizeLike(Vector::Zero(problem.inputs()));
        vast[k] = 1;
      }
    }
    return;
  }
  if (domain.radius() > 0) {
    origin = domain.center();
    scales *= domain.radius();
    return;
  }
  const std::vector<GraphTerm>& terms = problem.nodes[1].terms;
  if (problem.last_reader[0] != 1 || terms.size() != 1 ||
      terms[0].step.kind() != LinearOperator::Kind::dense ||
      std::min(terms[0].step.rows(), terms[0].step.cols()) > kLargestWhitening) {
    return;
  }
  const Matrix& layer = terms[0].step.weight();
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
    wide_layer = &layer;
    solve_right(basis, factor);
    first = Matrix::Identity(size, size) - kRegularisation * gram.diagonal().mean() * basis;
  } else {
    first = product(layer, basis);
  }
  value_nodes[0].bias.resize(size);
  value_nodes[1].terms[0].step = LinearOperator::dense(std::move(first));
  scales.resize(0);
  if (wide && problem.lines.input_norm() == Norm::l2 && !problem.lines.is_scaled()) {
    tangent_nodes[0].bias.resize(size);
    tangent_nodes[1].terms[0].step = LinearOperator::dense(factor);
  }
}

Vector AscentSpace::point(const Vector& place) const {
  if (scales.size() > 0) {
    return origin + scales.cwiseProduct(place);
  }
  const Vector lifted = witness::times(basis, place);
  return wide_layer != nullptr ? witness::combine(*wide_layer, lifted) : lifted;
}

}  // namespace kinkbound
