#include "certify/ridge/witness/jacobian_norm.hpp"

#include <algorithm>
#include <cmath>

#include "base/blas.hpp"
#include "certify/vectors.hpp"

namespace kinkbound::witness {
namespace {

// With at most this many inputs or outputs, forming the Jacobian is cheaper than iterating.
constexpr Index kNarrowJacobian = 16;
constexpr Index kKrylovSize = 24;
constexpr int kKrylovRestarts = 8;
constexpr Index kJacobianBlock = 512;

// By repeated squaring, which no start can mislead. `gram` is small and positive semidefinite.
// Stops early once its top eigenvalue is known to be under `floor`.
Vector top_eigenvector(Matrix gram, double floor = 0) {
  double ceiling = 1;
  Matrix square(gram.rows(), gram.cols());
  for (int squarings = 0; squarings < 40; ++squarings) {
    const double trace = gram.trace();
    ceiling *= std::pow(trace, std::ldexp(1.0, -squarings));
    if (!(trace > 0) || ceiling < floor || (squarings > 0 && trace > 1 - 1e-9)) {
      break;
    }
    gram /= trace;
    multiply(View<double>(square), gram, gram);
    gram.swap(square);
  }
  Index largest = 0;
  gram.diagonal().maxCoeff(&largest);
  return steepest(gram.row(largest));
}

Matrix jacobian_of(const SearchProblem& problem, const Vector& slopes) {
  const RidgeForm& form = problem.form;
  Matrix jacobian = form.skip;
  if (jacobian.size() == 0) {
    jacobian.setZero(form.output_count(), form.input_count());
  }
  if (form.sparse_rows) {
    for (Index j = 0; j < form.size(); ++j) {
      if (slopes[j] != 0) {
        add_outer_product(jacobian, slopes[j], &form.outputs(j, 0), form.sparse_rows->row(j));
      }
    }
    return jacobian;
  }
  for (Index begin = 0; begin < form.size(); begin += kJacobianBlock) {
    const Index count = std::min(kJacobianBlock, form.size() - begin);
    const Matrix weighted =
        slopes.segment(begin, count).asDiagonal() * form.outputs.middleRows(begin, count);
    multiply(jacobian, transposed(weighted), form.rows.middleRows(begin, count), 1, 1);
  }
  return jacobian;
}

// The best p for a Jacobian that is written out.
Vector output_direction(const Matrix& jacobian, Norm norm, double floor) {
  Index best = 0;
  if (norm == Norm::linf) {
    jacobian.cwiseAbs().rowwise().sum().maxCoeff(&best);
    return Vector::Unit(jacobian.rows(), best);
  }
  if (norm == Norm::l1) {
    jacobian.cwiseAbs().colwise().sum().maxCoeff(&best);
    return steepest(jacobian.col(best), Norm::linf);
  }
  if (jacobian.rows() <= jacobian.cols()) {
    return top_eigenvector(product(jacobian, transposed(jacobian)), floor * floor);
  }
  return steepest(
      times(jacobian, top_eigenvector(product(transposed(jacobian), jacobian), floor * floor)));
}

Vector tangent_part(const SearchProblem& problem, const Vector& x, Vector vector) {
  if (problem.region.sphere()) {
    vector -= x.dot(vector) * x;
  }
  return vector;
}

// Lanczos steps on J J' from candidate.p, which they replace. True if no more are needed.
bool lanczos(const SearchProblem& problem, Candidate& candidate, double floor) {
  Matrix basis = Matrix::Zero(kKrylovSize, candidate.p.size());
  Matrix projected = Matrix::Zero(kKrylovSize + 1, kKrylovSize + 1);
  Vector next = candidate.p;
  for (Index k = 0; k < kKrylovSize; ++k) {
    basis.row(k) = next;
    next = problem.push_forward(
        candidate.slopes,
        tangent_part(problem, candidate.x, problem.pull_back(candidate.slopes, next)));
    projected(k, k) = basis.row(k).dot(next);
    next -= combine(basis, times(basis, next));
    next -= combine(basis, times(basis, next));
    const double rest = projected(k, k + 1) = projected(k + 1, k) = length(next);
    next = steepest(next);

    const Matrix corner = projected.topLeftCorner(k + 1, k + 1);
    Vector weights = top_eigenvector(corner);
    const double eigenvalue = weights.dot(times(corner, weights));
    const double residual = rest * std::abs(weights[k]);
    weights.conservativeResizeLike(Vector::Zero(kKrylovSize));
    candidate.p = steepest(combine(basis, weights));
    const bool hopeless =
        k >= 2 && residual < 0.01 * eigenvalue && eigenvalue + 4 * residual < floor * floor;
    if (hopeless || !(residual > 1e-5 * eigenvalue)) {
      return true;
    }
  }
  return false;
}

void iterate_output_direction(const SearchProblem& problem, Candidate& candidate,
                              const Vector& guess, double floor) {
  // The noise reaches directions that the guess lacks.
  Vector noise(problem.form.output_count());
  Random(0).fill_normal(noise);
  candidate.p = steepest(noise);
  if (guess.size() > 0) {
    candidate.p = steepest(guess + 0.03 * candidate.p);
  }
  int restarts = 0;
  while (!lanczos(problem, candidate, floor) && restarts < kKrylovRestarts) {
    ++restarts;
  }
}

}  // namespace

Candidate candidate_at(const SearchProblem& problem, Vector x, const Vector& guess, double floor) {
  const RidgeForm& form = problem.form;
  Candidate candidate;
  candidate.x = std::move(x);
  candidate.z = times_rows(form, candidate.x);
  candidate.slopes = problem.slopes(candidate.z);
  Vector gradient;
  if (form.output_count() == 1) {
    candidate.p = Vector::Ones(1);
  } else if (problem.norm == Norm::l2 &&
             std::min(form.output_count(), form.input_count()) > kNarrowJacobian) {
    iterate_output_direction(problem, candidate, guess, floor);
  } else {
    Matrix jacobian = jacobian_of(problem, candidate.slopes);
    if (problem.region.sphere()) {
      const Vector radial = times(jacobian, candidate.x);
      jacobian -= radial.lazyProduct(candidate.x.transpose());
    }
    candidate.p = output_direction(jacobian, problem.norm, floor);
    gradient = combine(jacobian, candidate.p);
  }
  if (gradient.size() == 0) {
    gradient = tangent_part(problem, candidate.x, problem.pull_back(candidate.slopes, candidate.p));
  }
  candidate.q = steepest(gradient, problem.norm);
  candidate.value = candidate.q.dot(gradient);
  return candidate;
}

}  // namespace kinkbound::witness
