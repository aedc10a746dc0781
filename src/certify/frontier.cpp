#include "certify/frontier.hpp"

#include <algorithm>

namespace kinkbound {
namespace {

constexpr size_t kLargestBatch = 16;
constexpr size_t kLeavesPerBatchEntry = 512;
constexpr size_t kLargestOrderedBatch = 4096;
constexpr size_t kLeavesPerOrderedEntry = 16;
/// A batch has fewer nodes only if they are slow, since the witness search waits for it.
constexpr double kLeastNodeBudget = 16;
constexpr double kWorkOfAShortBatch = 1e10;
constexpr std::int64_t kMostNodeBudget = 4096;

std::int64_t bytes_held(const OpenNode& open) {
  return static_cast<std::int64_t>(sizeof open) + open.start_bytes;
}

}  // namespace

void Frontier::push(OpenNode open) {
  bytes_ += bytes_held(open);
  heap_.push_back(std::move(open));
  std::push_heap(heap_.begin(), heap_.end());
}

void Frontier::add(OpenNode open) {
  const std::lock_guard lock(mutex_);
  push(std::move(open));
}

bool Frontier::take(Batch& batch, size_t shares) {
  std::unique_lock lock(mutex_);
  const bool diving = method_.dives();
  if (diving != std::exchange(diving_, diving)) {
    threshold_ = diving ? 0 : proof::kUnproved;
    schedule_.restart_after_dive(method_.effort(nodes_));
  }
  // The next pass is planned from this one's cost, so this one must be over.
  const auto ready = [&] {
    return has_work() && (heap_.front().bound > threshold_ || busy_.empty());
  };
  if (!ready() && (busy_.empty() || !changed_.wait_for(lock, std::chrono::milliseconds(2),
                                                       [&] { return ready() || busy_.empty(); }))) {
    return false;
  }
  if (!ready()) {
    return false;
  }
  if (heap_.front().bound <= threshold_) {
    threshold_ = schedule_.next_threshold({heap_.front().bound, settled(), method_.effort(nodes_)});
    changed_.notify_all();
  }
  const auto least_nodes = static_cast<std::int64_t>(
      std::clamp(kWorkOfAShortBatch / method_.node_work(), 1.0, kLeastNodeBudget));
  batch.assignment = {
      threshold_, settled(),
      std::clamp<std::int64_t>(nodes_ / (diving ? 2 : 16), least_nodes, kMostNodeBudget)};
  batch.nodes.clear();
  batch.bound = heap_.front().bound;
  size_t count = std::min(heap_.size() / kLeavesPerBatchEntry + 1, kLargestBatch);
  if (shares > 0 || method_.seeks_slowly()) {
    const size_t parts = shares > 0 ? shares : kLeavesPerOrderedEntry;
    count = diving && shares == 0 ? 1 : std::min(heap_.size() / parts + 1, kLargestOrderedBatch);
  }
  do {
    std::pop_heap(heap_.begin(), heap_.end());
    bytes_ -= bytes_held(heap_.back());
    batch.nodes.push_back(std::move(heap_.back()));
    heap_.pop_back();
  } while (batch.nodes.size() < count && has_work() && heap_.front().bound > threshold_);
  busy_.insert(batch.bound);
  lock.unlock();
  std::ranges::stable_sort(batch.nodes, {}, &OpenNode::place);
  return true;
}

void Frontier::give_back(const Batch& batch, Expansion& expansion) {
  const std::lock_guard lock(mutex_);
  for (OpenNode& open : expansion.open) {
    push(std::move(open));
  }
  stalled_ = std::max(stalled_, expansion.stalled);
  nodes_ += expansion.nodes;
  busy_.erase(busy_.find(batch.bound));
  changed_.notify_all();
}

bool Frontier::finished() {
  const std::lock_guard lock(mutex_);
  return busy_.empty() && !has_work();
}

double Frontier::bound() {
  const std::lock_guard lock(mutex_);
  return std::max(
      {settled(), heap_.empty() ? 0 : heap_.front().bound, busy_.empty() ? 0 : *busy_.rbegin()});
}

}  // namespace kinkbound
