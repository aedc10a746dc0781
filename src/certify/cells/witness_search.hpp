// The search for a steep pair of points among few inputs. The tree finds the steepest cell by
// itself, so this only gives it a start: samples of the folded network, and steps near the best.
#pragma once

#include "base/random.hpp"
#include "certify/graph/local_slope.hpp"
#include "certify/witness_search.hpp"
#include "proof/cells/checker.hpp"

namespace kinkbound {

/// At most the norm of a scaled Jacobian, and as a rule near it; nearer if `thorough`.
double estimate_jacobian_norm(const Matrix& jacobian, const proof::JacobianLines& lines,
                              bool thorough);

class CellWitnessSearch : public WitnessSearch {
 public:
  /// The kinks lie at about `scale` from the origin.
  CellWitnessSearch(const proof::CellChecker& checker, double scale, std::uint64_t seed);

  void explore(double enough, const std::function<bool()>& stop) override;
  bool offer(const Vector& point) override { return best_.offer(point, {}); }
  [[nodiscard]] double round_work() const override { return samples() * sample_work_; }
  [[nodiscard]] double slope() const override { return best_.slope(); }
  [[nodiscard]] const Witness& pair() const override { return best_.pair(); }

 private:
  [[nodiscard]] int samples() const;
  /// One that is at most `share` of the domain's size from `near`, or anywhere if that is empty.
  Vector sample(const Vector& near, double share);

  const proof::GraphProblem& problem_;
  std::unique_ptr<proof::CellRegion> region_;
  double scale_;
  double sample_work_;
  Random random_;
  SteepestPair best_;
  int rounds_ = 0;
};

}  // namespace kinkbound
