#include "proof/checker.hpp"

#include "base/require.hpp"
#include "model/question.hpp"
#include "proof/certificate.hpp"
#include "proof/witness_slope.hpp"

namespace kinkbound::proof {

Checker::Checker(const Network& network, const Question& question, bool keep_claims)
    : network_(network),
      question_(checked_question(network, question)),
      keep_claims_(keep_claims),
      form_(ridge_form(network, question_)),
      tasks_(tasks_for(form_, question_)),
      roots_(tasks_.size()) {}

void Checker::offer_witness(const Witness& free_points) {
  const Domain& domain = question_.domain;
  Witness witness;
  witness.x = domain.kind() == Domain::Kind::box ? domain.lower() : free_points.x;
  witness.y = witness.x;
  witness.x(form_.free_inputs) = free_points.x;
  witness.y(form_.free_inputs) = free_points.y;
  const double slope = witness_slope(network_, question_, witness);
  if (slope > lower_ || witness_.x.size() == 0) {
    lower_ = slope;
    witness_ = std::move(witness);
  }
}

double Checker::true_scale(double bound) const {
  return std::isfinite(bound) ? round_up(scaled(bound, form_.exponent)) : kUnproved;
}

double Checker::form_scale(double bound) const {
  return std::isfinite(bound) ? round_down(scaled(bound, -form_.exponent))
                              : std::numeric_limits<double>::max();
}

std::vector<double> Checker::tree_bounds() const {
  std::vector<double> bounds;
  bounds.reserve(roots_.size());
  for (const Node& root : roots_) {
    bounds.push_back(root.subtree_bound());
  }
  return bounds;
}

Bracket Checker::bracket() const {
  const double upper = true_scale(combine_bounds(tasks_, tree_bounds()));
  require(upper < kUnproved, "the network's Lipschitz bound is too large for float64");
  return {lower_, upper, witness_};
}

std::string Checker::certificate() const {
  const std::vector<double> bounds = tree_bounds();
  const double bound = combine_bounds(tasks_, bounds);
  const bool by_cone = tasks_.back().goal == Goal::cone && bounds.front() > bound;
  std::string bytes;
  write_header({fingerprint(network_), question_, lower_, true_scale(bound), witness_,
                by_cone ? tasks_.back().level : Vector()},
               bytes);
  for (size_t task = 0; task < tasks_.size(); ++task) {
    if ((tasks_[task].goal == Goal::cone) == by_cone) {
      roots_[task].write(bound, bytes);
    }
  }
  seal(bytes);
  return bytes;
}

}  // namespace kinkbound::proof
