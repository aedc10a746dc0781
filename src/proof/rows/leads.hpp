// Bounds how far one output can get ahead of another near a row, by back-substitution.
#pragma once

#include "proof/graph/ranges.hpp"
#include "proof/rows/neighbourhood.hpp"
#include "proof/values/graph.hpp"

namespace kinkbound::proof {

enum class LeadEffort : std::uint8_t {
  plain,
  /// A lead that is still open tunes the lines for itself. It takes a few times as long.
  tuned,
};

/// What all rows share. The neighbourhood must outlive it.
struct LeadProblem {
  LeadProblem(const Graph& graph, const Neighbourhood& around);

  GraphProblem problem;
  const Neighbourhood& neighbourhood;
  /// None in the inf-norm.
  std::optional<BallShape> ball;
};

/// For one thread. A ball as the neighbourhood's domain is ignored.
class LeadBounds {
 public:
  /// `shared` must outlive it. Once its problem's `stop` is true, ranges are found by intervals.
  explicit LeadBounds(const LeadProblem& shared) : shared_(shared), finder_(shared.problem, 1) {}

  /// At least each of `leads` within `radius` of the row. The effort ends at a negative bound.
  const std::vector<double>& bound(const double* row, double radius,
                                   std::span<const OutputGap> leads, LeadEffort effort);

 private:
  void bound_open_leads(const InputSet& region, std::span<const OutputGap> leads, int rounds);

  const LeadProblem& shared_;
  RangeFinder finder_;
  std::vector<Interval> box_;
  Ranges ranges_;
  std::vector<size_t> open_;
  std::vector<Seed> seeds_;
  std::vector<double> bounds_;
};

}  // namespace kinkbound::proof
