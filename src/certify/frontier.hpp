// The open leaves of the trees, handed out to the threads by falling bound.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <set>

#include "certify/incumbent.hpp"
#include "certify/method.hpp"
#include "certify/schedule.hpp"

namespace kinkbound {

class Frontier {
 public:
  struct Batch {
    std::vector<OpenNode> nodes;
    Assignment assignment;
    /// The largest of the nodes'.
    double bound = 0;
  };

  /// If the method seeks slowly, batches are large, and sorted so that neighbours follow one
  /// another.
  Frontier(const Incumbent& incumbent, const Method& method)
      : incumbent_(incumbent), method_(method), schedule_(method.node_work()) {}

  void add(OpenNode open);
  /// Fills `batch` with the next leaves. If there are none it waits a moment, and returns false.
  /// If `shares` is given, the batch is one of so many.
  bool take(Batch& batch, size_t shares = 0);
  /// Every batch taken comes back, as the sum of its expansions.
  void give_back(const Batch& batch, Expansion& expansion);

  /// No leaf is being expanded, and none is left whose splitting could help.
  [[nodiscard]] bool finished();
  /// The proved bound of all the trees here, or the target if that is larger.
  [[nodiscard]] double bound();
  [[nodiscard]] std::int64_t nodes() const { return nodes_; }
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

 private:
  [[nodiscard]] double settled() const { return std::max(stalled_, incumbent_.target()); }
  [[nodiscard]] bool has_work() const { return !heap_.empty() && heap_.front().bound > settled(); }
  void push(OpenNode open);

  const Incumbent& incumbent_;
  const Method& method_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<OpenNode> heap_;
  /// The largest bound of each batch that is out.
  std::multiset<double> busy_;
  Schedule schedule_;
  bool diving_ = false;
  double threshold_ = proof::kUnproved;
  double stalled_ = 0;
  std::atomic<std::int64_t> nodes_ = 0;
  std::atomic<std::int64_t> bytes_ = 0;
};

}  // namespace kinkbound
