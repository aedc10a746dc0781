#include <atomic>

#include "base/parallel.hpp"
#include "base/require.hpp"
#include "base/watch.hpp"
#include "proof/certificate.hpp"
#include "proof/checker.hpp"
#include "proof/witness_slope.hpp"

namespace kinkbound {
namespace proof {
namespace {

// Below this many bytes a certificate has few leaves, and threads serve their products instead.
constexpr size_t kLeastBytesToShare = 1 << 16;
// Each change is kept until its split is left, so this caps a thread's memory near 1 GB.
constexpr Index kMostChangesOnAPath = Index{1} << 24;

template <typename... Args>
[[noreturn]] void reject(fmt::format_string<Args...> message, Args&&... args) {
  throw CertificateRejected(fmt::format(message, std::forward<Args>(args)...));
}

/// One thread's walk over all the trees. It checks the leaves that it is first to reach.
class TreeWalk {
 public:
  TreeWalk(CertificateReader reader, const RidgeForm& form, std::atomic<Index>& next_leaf,
           Watch& watch)
      : reader_(std::move(reader)),
        region_(form),
        checker_(region_, kCautionWhenVerifying),
        next_leaf_(next_leaf),
        watch_(watch) {}

  /// The largest bound that a leaf states.
  double run(const std::vector<Task>& tasks) {
    double bound = 0;
    for (const Task& task : tasks) {
      do {
        descend_to_leaf();
        check_leaf(task);
        bound = std::max(bound, claim_.bound);
      } while (move_to_next_side());
    }
    if (!reader_.at_end()) {
      reject("the certificate goes on after its last tree");
    }
    return bound;
  }

 private:
  void descend_to_leaf() {
    Split split;
    while (reader_.read_node(split, claim_)) {
      if (!region_.allows(split) || region_.depth() >= kDeepestSplit) {
        reject("the split before leaf {} does not fit this network", leaf_);
      }
      region_.enter(split, 0);
      path_.emplace_back(split, 0);
      if (region_.recent_changes(region_.depth()) > kMostChangesOnAPath) {
        reject("the path to leaf {} changes slope ranges over {} times", leaf_,
               kMostChangesOnAPath);
      }
      poll();
    }
  }

  void check_leaf(const Task& task) {
    Index expected = leaf_;
    if (next_leaf_.compare_exchange_strong(expected, leaf_ + 1) &&
        !(checker_.proved_bound(task, claim_) <= claim_.bound && claim_.bound < kUnproved)) {
      reject("leaf {} of the certificate does not prove its claim", leaf_);
    }
    ++leaf_;
    poll();
  }

  void poll() {
    if (watch_.stopped()) {
      throw Interrupted();
    }
    watch_.report([&] { return fmt::format("{} leaves checked", leaf_); });
  }

  bool move_to_next_side() {
    while (!path_.empty()) {
      region_.leave();
      auto& [split, side] = path_.back();
      if (side == 0) {
        region_.enter(split, ++side);
        return true;
      }
      path_.pop_back();
    }
    return false;
  }

  CertificateReader reader_;
  Region region_;
  ClaimChecker checker_;
  std::atomic<Index>& next_leaf_;
  Watch& watch_;
  std::vector<std::pair<Split, int>> path_;
  Claim claim_;
  Index leaf_ = 0;
};

std::vector<Task> stated_tasks(std::vector<Task> tasks, const Vector& cone_level) {
  if (cone_level.size() == 0) {
    std::erase_if(tasks, [](const Task& task) { return task.goal == Goal::cone; });
    return tasks;
  }
  if (tasks.back().goal != Goal::cone || cone_level.size() != tasks.back().level.size() ||
      !cone_level.allFinite()) {
    reject("the certificate's cone level does not fit its question");
  }
  tasks.back().level = cone_level;
  return {tasks.back()};
}

}  // namespace

VerifyResult Checker::verify(const Network& network, std::string_view certificate,
                             const RunControl& run) {
  validate(network);
  const ThreadBudget budget(run.threads);
  Watch watch(run);
  const CertificateReader reader(certificate);
  const CertificateHeader& header = reader.header();
  if (header.fingerprint != fingerprint(network)) {
    reject("the certificate was made for another network");
  }
  const Checker checker(network, header.question, false);
  const double slope = witness_slope(network, checker.question(), header.witness);
  if (!(header.lower >= 0 && header.lower <= slope)) {
    reject("the witness has slope {}, not the stated lower bound {}", slope, header.lower);
  }
  const std::vector<Task> tasks = stated_tasks(checker.tasks(), header.cone_level);
  std::vector<double> bounds(certificate.size() < kLeastBytesToShare ? 1 : ThreadBudget::current());
  std::atomic<Index> next_leaf = 0;
  parallel_for(std::ssize(bounds), [&](Index thread) {
    bounds[thread] = TreeWalk(reader, checker.form(), next_leaf, watch).run(tasks);
  });
  const double upper = checker.true_scale(bounds[0]);
  if (upper != header.upper || upper == kUnproved) {
    reject("the leaves prove the upper bound {}, not the stated {}", upper, header.upper);
  }
  return {checker.question(), Bracket(header.lower, upper, header.witness)};
}

}  // namespace proof

VerifyResult verify(const Network& network, std::string_view certificate, const RunControl& run) {
  // The bytes may be a mapped file, which must not change between one thread's read and another's.
  return proof::Checker::verify(network, std::string(certificate), run);
}

VerifyResult verify(const Graph& graph, std::string_view certificate, const RunControl& run) {
  require(graph.two_layer() != nullptr, "verify needs a two-layer network");
  return verify(*graph.two_layer(), certificate, run);
}

}  // namespace kinkbound
