#include "certify/incumbent.hpp"

namespace kinkbound {
namespace {

// A shrunken side is a triangular C with R = C U for some U with near-orthonormal rows, where R
// stacks the form's rows and skip term. A direction q for C is U' q = R' inverse(C') q for R.
FloatMatrix in_input_coordinates(const RidgeForm& form, const proof::Factors& factors,
                                 const FloatMatrix& q) {
  if (factors.a_size() == form.input_count()) {
    return q;
  }
  const Index extra = factors.skip.rows();
  Matrix triangle(factors.a_size(), factors.a_size());
  triangle.topRows(form.size()) = *factors.a;
  if (extra > 0) {
    triangle.bottomRows(extra) = factors.skip;
  }
  Matrix weights = q.cast<double>().transpose();
  solve_right(weights, triangle);
  Matrix lifted = product(weights.leftCols(form.size()), form.rows);
  if (extra > 0) {
    multiply(lifted, weights.rightCols(extra), form.skip, 1, 1);
  }
  return lifted.transpose().cast<float>();
}

}  // namespace

Incumbent::Incumbent(proof::Checker& checker, const CertifyOptions& options)
    : checker_(checker),
      options_(options),
      search_(checker.form(), options.question.norm, options.question.metric, options.seed) {}

void Incumbent::hint(const proof::Factors& factors, const LowRank& point) {
  const RidgeForm& form = checker_.form();
  if (!factors.summed && factors.b_size() == form.output_count() && point.q.size() > 0) {
    const std::lock_guard lock(mutex_);
    search_.hint(point.p, in_input_coordinates(form, factors, point.q));
  }
}

bool Incumbent::explore(double upper, const std::function<bool()>& stop) {
  // The search's estimate and the proved slope differ by less than this.
  constexpr double kAllowance = 1 + 1e-9;
  const double enough =
      options_.at_most ? checker_.form_scale(*options_.at_most) : upper / (1 + options_.gap);
  const std::lock_guard lock(mutex_);
  const double before = lower_;
  search_.explore(enough * kAllowance, [&] { return waiting_ > 0 || stop(); });
  publish();
  return lower_ > before;
}

void Incumbent::offer(const Vector& point) {
  ++waiting_;
  const std::lock_guard lock(mutex_);
  --waiting_;
  search_.offer(point);
  publish();
}

Vector Incumbent::point() {
  const std::lock_guard lock(mutex_);
  return search_.pair().x;
}

void Incumbent::publish() {
  if (search_.slope() > checked_slope_) {
    checked_slope_ = search_.slope();
    checker_.offer_witness(search_.pair());
    lower_ = checker_.lower();
    const double closing = std::max(lower_ * (1 + options_.gap) * (1 - 0x1p-51), lower());
    target_ = checker_.form_scale(options_.at_most.value_or(closing));
  }
}

}  // namespace kinkbound
