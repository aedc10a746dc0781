// The search for a steep pair of points among few inputs. The tree finds the steepest cell by
// itself, so the first round only samples the folded network. Later ones are those of any graph.
#pragma once

#include "base/random.hpp"
#include "certify/graph/witness_search.hpp"
#include "proof/cells/checker.hpp"

namespace kinkbound {

/// At most the norm of a scaled Jacobian, and as a rule near it; nearer if `thorough`.
double estimate_jacobian_norm(const Matrix& jacobian, const proof::JacobianSlices& slices,
                              bool thorough);

class CellWitnessSearch : public WitnessSearch {
 public:
  /// The kinks lie at about `scale` from the origin.
  CellWitnessSearch(const proof::CellChecker& checker, double scale, const CertifyOptions& options);

  void explore(double enough, const std::function<bool()>& stop) override;
  bool offer(const Vector& point) override { return best_.offer(point, {}); }
  [[nodiscard]] double round_work() const override;
  [[nodiscard]] double slope() const override { return best_.slope(); }
  [[nodiscard]] const Witness& pair() const override { return best_.pair(); }

 private:
  void sample_round(double enough, const std::function<bool()>& stop);
  /// One that is at most `share` of the domain's size from `near`, or anywhere if that is empty.
  Vector sample(const Vector& near, double share);

  const proof::GraphProblem& problem_;
  std::unique_ptr<proof::CellRegion> region_;
  double scale_;
  const CertifyOptions& options_;
  Random random_;
  SteepestPair best_;
  bool sampled_ = false;
  std::optional<GraphWitnessSearch> ascent_;
};

}  // namespace kinkbound
