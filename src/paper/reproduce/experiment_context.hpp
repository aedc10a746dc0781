#pragma once

#include <string>
#include <vector>

#include "base/random.hpp"
#include "kinkbound/fit.hpp"
#include "paper/reproduce/reproduce.hpp"

namespace kinkbound::reproduction {

/// One experiment's randomness, and its calls into the library. Once the caller asks to stop, each
/// of them throws Interrupted, so that no figure comes from work that was cut short.
class ExperimentContext {
 public:
  ExperimentContext(const Options& options, std::string name, std::uint64_t stream);
  ExperimentContext(const ExperimentContext&) = delete;
  ExperimentContext& operator=(const ExperimentContext&) = delete;

  /// The first for a real run, and the second for tests.
  [[nodiscard]] Index size(Index full, Index reduced) const {
    return options_.reduced ? reduced : full;
  }
  [[nodiscard]] std::vector<Index> sizes(const std::vector<Index>& full,
                                         const std::vector<Index>& reduced) const {
    return options_.reduced ? reduced : full;
  }

  /// Tells the caller what comes next.
  void begin(const std::string& step);
  void check() const;
  /// For other long calls. Follow them with `check`.
  [[nodiscard]] const RunControl& run() const { return run_; }
  Random& random() { return random_; }

  /// Uniform points of the unit sphere, with fair signs as labels.
  Dataset sphere_data(Index samples, Index dim);
  Matrix gaussian_points(Index samples, Index dim);

  /// Small networks get up to a second of branching, and others a quick bracket.
  Interval bracket(const Network& network, const Domain& domain);
  /// With a quick bracket, on the sphere.
  FitResult fit(const Dataset& data, FitOptions options);

 private:
  const Options& options_;
  std::string name_;
  Random random_;
  RunControl run_;
  bool stopped_ = false;
};

inline Interval interval(const Bracket& bracket) { return {bracket.lower(), bracket.upper()}; }

}  // namespace kinkbound::reproduction
