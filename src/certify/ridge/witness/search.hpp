// The search for a steep pair of points of a two-layer network.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "base/blas.hpp"
#include "certify/witness_search.hpp"
#include "model/ridge/ridge_form.hpp"

namespace kinkbound {

class RidgeWitnessSearch : public WitnessSearch {
 public:
  /// Keeps a reference to `form`.
  RidgeWitnessSearch(const RidgeForm& form, Norm norm, Metric metric, std::uint64_t seed);
  ~RidgeWitnessSearch() override;

  /// Directions from the relaxation in the 2-norm: outputs x k, and free inputs x k. For a normal
  /// vector g, the signs of <outputs_j, p g> <rows_j, q g> make a good pattern. Optional.
  void hint(const FloatMatrix& p, const FloatMatrix& q);

  void explore(double enough, const std::function<bool()>& stop) override;
  bool offer(const Vector& point) override;
  [[nodiscard]] double round_work() const override;
  [[nodiscard]] double slope() const override;
  [[nodiscard]] const Witness& pair() const override;

 private:
  class Rounds;
  std::unique_ptr<Rounds> rounds_;
};

}  // namespace kinkbound
