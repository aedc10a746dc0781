// What the steps of one audit share.
#pragma once

#include <fmt/core.h>

#include "analysis/audit/labels.hpp"
#include "base/parallel.hpp"
#include "kinkbound/audit.hpp"
#include "proof/rows/outputs.hpp"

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
  [[nodiscard]] CertifyOptions search(const std::string& step, const Question& question,
                                      double seconds) const {
    CertifyOptions search;
    search.question = question;
    search.time_limit = seconds;
    search.seed = options.seed;
    search.run = run(step);
    return search;
  }
};

/// A part of the audit that may take a share of the time that is left.
class Stage {
 public:
  /// Progress lines read "`name` 3 of 10".
  Stage(const Subject& subject, const char* name, double share)
      : monitor_(subject.monitor),
        name_(name),
        end_(monitor_.seconds() + share * subject.seconds_left()) {}

  [[nodiscard]] bool over() const { return monitor_.stopped() || monitor_.seconds() >= end_; }

  /// Runs task(k, worker) for each k below `count`, about in order, on the budget's threads. False
  /// if the stage was over before the last had ended.
  bool share_out(Index count, const std::function<void(Index, Index)>& task) const {
    parallel_turns(
        count, [this] { return over(); },
        [&](Index k, Index worker) {
          monitor_.report([&] { return fmt::format("{} {} of {}", name_, k + 1, count); });
          task(k, worker);
        });
    return count == 0 || !over();
  }

 private:
  RunMonitor& monitor_;
  const char* name_;
  double end_;
};

}  // namespace kinkbound::auditing
