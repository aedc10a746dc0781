// The search for a steep pair of points of a graph: generations of ascents, which start afresh or
// reheat the best points so far. A climb that a round leaves unfinished goes on in the next.
#pragma once

#include "certify/graph/ascent.hpp"
#include "certify/graph/local_slope.hpp"
#include "certify/witness_search.hpp"
#include "kinkbound/certify.hpp"

namespace kinkbound {

class GraphWitnessSearch : public WitnessSearch {
 public:
  /// `outputs` are promising output directions, as columns, if there are any. `upper` is a bound.
  GraphWitnessSearch(const proof::GraphProblem& problem, const proof::Ranges& ranges,
                     FloatMatrix outputs, double upper, const CertifyOptions& options);

  void explore(double enough, const std::function<bool()>& stop) override;
  bool offer(const Vector& point) override { return best_.offer(point, {}); }
  [[nodiscard]] double slope() const override { return best_.slope(); }
  [[nodiscard]] const Witness& pair() const override { return best_.pair(); }
  [[nodiscard]] double round_work() const override;

 private:
  [[nodiscard]] bool abandoned() const;
  [[nodiscard]] int steps_per_climb() const;
  std::vector<Candidate> fresh_starts(Index count, int sampled_batches);
  /// Returns the multiplications that it took.
  double begin_generation();
  void take_steepest();

  const proof::GraphProblem& problem_;
  Random random_;
  std::unique_ptr<BatchedAscent> ascent_;
  SteepestPair best_;
  FloatMatrix outputs_;
  double upper_;
  int first_patience_;
  /// The steepest point of each of the best lines of descent, by falling slope.
  std::vector<Candidate> elite_;
  int rounds_ = 0;
  int generations_ = 0;
  std::int64_t lines_ = 0;
  double tried_ = 0;
};

}  // namespace kinkbound
