#include "certify/ridge/joint_search.hpp"

#include "proof/graph/region.hpp"

namespace kinkbound {

// On the sphere the steepest pair may be far apart, which only the own search looks for.
bool JointWitnessSearch::ascends_next() const {
  // So late that a search which is about to close does not wait for it.
  constexpr double kWorkBeforeAnAscent = 1.5e9;
  constexpr double kAscentShare = 3;
  return question_.domain.kind() != Domain::Kind::sphere && own_.slope() > 0 &&
         ascent_work_ < kAscentShare * (own_work_ - kWorkBeforeAnAscent);
}

double JointWitnessSearch::round_work() const {
  // Its products are in float32 and in batches.
  constexpr double kCostOfItsWork = 0.25;
  return ascends_next() && ascent_ ? kCostOfItsWork * ascent_->round_work() : own_.round_work();
}

void JointWitnessSearch::explore(double enough, const std::function<bool()>& stop) {
  if (!ascends_next()) {
    own_work_ += round_work();
    own_.explore(enough, stop);
    return;
  }
  ascent_work_ += round_work();
  if (!ascent_) {
    problem_.emplace(Graph(network_), question_);
    ascent_.emplace(*problem_, proof::GraphRegion(*problem_, 1).ranges(), FloatMatrix(),
                    proof::kUnproved, options_);
  }
  // Its slopes are not in the trees' scale.
  ascent_->explore(proof::kUnproved, stop);
  own_.offer((ascent_->pair().x + ascent_->pair().y) / 2);
}

}  // namespace kinkbound
