// The witness search of a two-layer network. Its own search is the faster to a good pair, and the
// ascent of any graph gets further in a long run, so after the first rounds the two take turns.
#pragma once

#include "certify/graph/witness_search.hpp"
#include "certify/ridge/witness/search.hpp"

namespace kinkbound {

class JointWitnessSearch : public WitnessSearch {
 public:
  /// All arguments must outlive it. `checked` is the question of `form`.
  JointWitnessSearch(const Network& network, const RidgeForm& form, const Question& checked,
                     const CertifyOptions& options)
      : network_(network),
        question_(checked),
        options_(options),
        own_(form, checked.norm, checked.metric, options.seed) {}

  void hint(const FloatMatrix& p, const FloatMatrix& q) { own_.hint(p, q); }
  void explore(double enough, const std::function<bool()>& stop) override;
  bool offer(const Vector& point) override { return own_.offer(point); }
  [[nodiscard]] double round_work() const override;
  [[nodiscard]] double slope() const override { return own_.slope(); }
  [[nodiscard]] const Witness& pair() const override { return own_.pair(); }

 private:
  [[nodiscard]] bool ascends_next() const;

  const Network& network_;
  const Question& question_;
  const CertifyOptions& options_;
  RidgeWitnessSearch own_;
  std::optional<proof::GraphProblem> problem_;
  std::optional<GraphWitnessSearch> ascent_;
  /// The work that each has had.
  double own_work_ = 0;
  double ascent_work_ = 0;
};

}  // namespace kinkbound
