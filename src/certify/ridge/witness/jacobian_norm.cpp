#include "certify/ridge/witness/jacobian_norm.hpp"

#include <algorithm>
#include <cmath>

#include "base/blas.hpp"
#include "base/spectral_estimate.hpp"
#include "certify/vectors.hpp"

namespace kinkbound::witness {
namespace {

constexpr Index kJacobianBlock = 512;

// Noise reaches the directions that the guess, which may be empty, lacks.
Vector stretched_most(const LinearMap& map, Index size, const Vector& guess, double tolerance,
                      double floor) {
  Vector start(size);
  Random(0).fill_normal(start);
  start = steepest(start);
  if (guess.size() > 0) {
    start = steepest(guess + tuning::kGuessNoise * start);
  }
  return estimate_spectral_norm(map, start, {tolerance, tuning::kMostNormProducts, floor, true})
      .direction;
}

Vector top_eigenvector(const Matrix& gram, double floor) {
  const auto map = [&](const Vector& vector, bool /*transposed*/) { return times(gram, vector); };
  return stretched_most(map, gram.rows(), {}, tuning::kNarrowNormTolerance, floor);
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
             std::min(form.output_count(), form.input_count()) > tuning::kNarrowJacobian) {
    const auto map = [&](const Vector& vector, bool forward) {
      return forward
                 ? problem.push_forward(candidate.slopes, vector)
                 : tangent_part(problem, candidate.x, problem.pull_back(candidate.slopes, vector));
    };
    candidate.p =
        stretched_most(map, form.output_count(), guess, tuning::kWideNormTolerance, floor);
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
