// The largest difference between two networks of any depth.
#pragma once

#include "analysis/values/survey.hpp"
#include "kinkbound/diff.hpp"

namespace kinkbound::analysis {

/// Whether both have the same nodes, with the same weights.
bool have_same_steps(const Graph& first, const Graph& second);

class LargestDifference {
 public:
  /// All but the question must outlive it.
  LargestDifference(const Graph& first, const Graph& second, const Question& checked,
                    const DiffOptions& options, RunMonitor& monitor);

  /// Sets the result's largest difference and its certificate, and if the networks are proved to
  /// differ, its verdict and its point. `known` is a point where they differ much.
  void search(const std::optional<Vector>& known, double deadline, DiffResult& result);
  [[nodiscard]] Vector best_point() const;
  /// The chosen outputs of first - second.
  [[nodiscard]] const Graph& difference() const { return survey_.judged(); }

 private:
  const Graph& first_;
  const Graph& second_;
  const DiffOptions& options_;
  Survey survey_;
};

}  // namespace kinkbound::analysis
