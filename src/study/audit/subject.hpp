// What the steps of one audit share.
#pragma once

#include "kinkbound/audit.hpp"
#include "proof/graph/outputs.hpp"
#include "study/audit/labels.hpp"

namespace kinkbound::auditing {

struct Subject {
  const Graph& graph;
  const Dataset& data;
  const AuditOptions& options;
  const proof::Outputs& outputs;
  const Targets& targets;
  RunMonitor& monitor;

  [[nodiscard]] double seconds_left() const {
    return std::max(0.0, options.time_limit - monitor.seconds());
  }
  [[nodiscard]] bool must_end() const { return monitor.stopped() || seconds_left() == 0; }
  /// For a step on the calling thread, whose progress lines start with `step`.
  [[nodiscard]] RunControl run(const std::string& step) const {
    RunControl control{options.run.threads, [this] { return monitor.stopped(); }, {}};
    if (options.run.progress) {
      control.progress = [this, step](const std::string& line) {
        options.run.progress(step + ": " + line);
      };
    }
    return control;
  }
  [[nodiscard]] CertifyOptions search(const std::string& step, const Domain& domain, Norm norm,
                                      double seconds) const {
    CertifyOptions search;
    search.question.domain = domain;
    search.question.norm = norm;
    search.time_limit = seconds;
    search.seed = options.seed;
    search.run = run(step);
    return search;
  }
};

}  // namespace kinkbound::auditing
