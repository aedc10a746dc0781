// One run of `certify`, in which one or more methods take turns. They share their witnesses, and
// the one with the least upper end answers.
#pragma once

#include "base/parallel.hpp"
#include "certify/branch_and_bound.hpp"

namespace kinkbound {

class CertifyRun {
 public:
  /// A method that has a first bracket, and its search so far.
  struct Turn {
    std::unique_ptr<Method> method;
    std::unique_ptr<Incumbent> incumbent;
    std::vector<OpenNode> roots;
    std::unique_ptr<BranchAndBound> search;

    [[nodiscard]] std::int64_t nodes() const { return search ? search->nodes() : 0; }
    [[nodiscard]] double upper() const { return method->checker().upper(); }
  };

  /// Throws InputError for bad options, which must outlive the run.
  explicit CertifyRun(const CertifyOptions& options);

  /// Finds a method's first bracket. Null if the method declines, or the run needs it no more. It
  /// is needed after the time limit only if it is the first, or `even_late`.
  template <typename Kind, typename Model>
  Turn* start(const Model& model, bool even_late = false) {
    const bool needed =
        turns_.empty() || (even_late ? !finished() && !monitor_.stopped() : !over());
    return needed ? start(std::make_unique<Kind>(model, options_)) : nullptr;
  }
  Turn* start(std::unique_ptr<Method> method);
  /// Narrows a turn's bracket until the run is over, nothing is left to split, or `pause` returns
  /// true. Does nothing for null.
  void narrow(
      Turn* turn, const std::function<bool()>& pause = [] { return false; });

  /// Whether the bracket does the job, or a limit has been reached.
  bool over();
  /// Whether the bracket is as narrow as rounding allows, so that no other method can help.
  [[nodiscard]] bool is_tight() const;
  CertifyResult result();

 private:
  [[nodiscard]] bool is_late() const {
    return !options_.quick && monitor_.seconds() >= options_.time_limit;
  }
  bool must_stop();
  [[nodiscard]] std::optional<Status> finished() const;
  void take_stock(Turn& turn);

  const CertifyOptions& options_;
  ThreadBudget budget_;
  RunMonitor monitor_;
  std::deque<Turn> turns_;
  /// The turn with the least upper end, which also has the best witness.
  Turn* best_ = nullptr;
  double upper_ = proof::kUnproved;
  Status status_ = Status::stalled;
  BracketHistory history_;
};

}  // namespace kinkbound
