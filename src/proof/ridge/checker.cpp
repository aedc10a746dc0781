#include "proof/ridge/checker.hpp"

#include "kinkbound/error.hpp"
#include "model/question.hpp"
#include "proof/witness/witness_slope.hpp"

namespace kinkbound::proof {

RidgeChecker::RidgeChecker(const Network& network, const Question& question, bool keep_claims)
    : Checker(checked_question(network, question), keep_claims),
      network_(network),
      form_(ridge_form(network, this->question())),
      tasks_(tasks_for(form_, this->question())) {
  plant(tasks_.size(), form_.exponent);
}

std::unique_ptr<RegionChecker> RidgeChecker::region_checker(double safety_factor) const {
  return std::make_unique<RidgeRegionChecker>(form_, tasks_, safety_factor);
}

double RidgeChecker::slope_between(const Witness& witness) const {
  return witness_slope(network_, question(), witness);
}

std::vector<size_t> RidgeChecker::trees(bool cone) const {
  std::vector<size_t> chosen;
  for (size_t task = 0; task < tasks_.size(); ++task) {
    if ((tasks_[task].goal == Goal::cone) == cone) {
      chosen.push_back(task);
    }
  }
  return chosen;
}

std::vector<size_t> RidgeChecker::best_trees(const std::vector<double>& bounds) const {
  return trees(tasks_.back().goal == Goal::cone && bounds.back() < bounds.front());
}

void RidgeChecker::describe(const std::vector<size_t>& trees, CertificateHeader& header) const {
  header.method = ProofMethod::ridges;
  header.fingerprint = fingerprint(network_);
  if (tasks_[trees[0]].goal == Goal::cone) {
    header.cone_level = tasks_.back().level;
  }
}

std::vector<size_t> RidgeChecker::stated_trees(const CertificateHeader& header) {
  const Vector& level = header.cone_level;
  if (level.size() > 0) {
    if (tasks_.back().goal != Goal::cone || level.size() != tasks_.back().level.size() ||
        !level.allFinite()) {
      throw CertificateRejected("the certificate's cone level does not fit its question");
    }
    set_cone_level(level);
  }
  return trees(level.size() > 0);
}

}  // namespace kinkbound::proof
