#include "certify/couplings/shortest_point.hpp"

#include "certify/graph/local_slope.hpp"

namespace kinkbound {
namespace {

constexpr int kMostNewtonSteps = 100;
constexpr Index kLongestShortenedRun = 1024;

/// The shortest step that `jacobian` takes to -`values`, but for some damping.
Vector newton_step(const Matrix& jacobian, const Vector& values, double damping) {
  Matrix gram = Matrix::Zero(values.size(), values.size());
  add_gram(gram, jacobian);
  gram.diagonal().array() += damping * gram.diagonal().mean();
  Matrix solved = -values.transpose();
  if (!cholesky(gram)) {
    return Vector::Zero(jacobian.cols());
  }
  solve_right(solved, transposed(gram));
  solve_right(solved, gram);
  return product(solved, jacobian).transpose();
}

}  // namespace

Vector shortest_point(const proof::GraphProblem& problem, Index index, Vector start) {
  const Index group = std::get<Normalisation>(problem.nodes[index].coupling()->rule).group;
  std::vector<GraphNode> nodes(problem.nodes.begin(), problem.nodes.begin() + index + 1);
  nodes.back().rule = {};
  GraphPass pass(nodes);
  const auto move_to = [&](const Vector& to) -> Vector {
    return pass.forward(to.transpose()).transpose();
  };
  const LocalSlope local(problem, false);
  Vector point = local.projected(std::move(start));
  Vector values = move_to(point);
  Index run = 0;
  values.reshaped(group, values.size() / group).colwise().squaredNorm().minCoeff(&run);
  const auto own = [&](const Vector& all) { return Vector(all.segment(run * group, group)); };
  if (group > kLongestShortenedRun) {
    return point;
  }
  Matrix picks = Matrix::Zero(group, values.size());
  picks.middleCols(run * group, group).setIdentity();
  values = own(values);
  double damping = 1e-3;
  for (int step = 0; step < kMostNewtonSteps && damping < 1e6 && !problem.stop(); ++step) {
    move_to(point);
    Matrix jacobian = pass.gradients(picks);
    // A side of the box that the slope presses against takes no part.
    const Vector pull = -product(Matrix(values.transpose()), jacobian).transpose();
    for (Index k = 0; k < point.size() && problem.domain.kind() == Domain::Kind::box; ++k) {
      if (point[k] == (pull[k] > 0 ? problem.domain.upper() : problem.domain.lower())[k]) {
        jacobian.col(k).setZero();
      }
    }
    const Vector next = local.projected(point + newton_step(jacobian, values, damping));
    const Vector next_values = own(move_to(next));
    const bool nearer = next_values.norm() < values.norm();
    damping = std::max(damping * (nearer ? 0.1 : 10), 1e-12);
    if (nearer) {
      point = next;
      values = next_values;
    }
  }
  return point;
}

}  // namespace kinkbound
