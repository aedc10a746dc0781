#include <atomic>

#include "base/parallel.hpp"
#include "base/require.hpp"
#include "base/run_monitor.hpp"
#include "proof/arithmetic/extremes.hpp"
#include "proof/cells/checker.hpp"
#include "proof/couplings/checker.hpp"
#include "proof/graph/checker.hpp"
#include "proof/ridge/checker.hpp"

namespace kinkbound {
namespace proof {
namespace {

// Below this many bytes a certificate has few leaves, and threads serve their products instead.
constexpr size_t kLeastBytesToShare = 1 << 16;
constexpr size_t kLeastCellBytesToShare = 1 << 11;
/// Neighbouring cells share most of their work.
constexpr Index kCellsPerTurn = 128;
constexpr std::int64_t kMostPathBytes = std::int64_t{1} << 30;

template <typename... Args>
[[noreturn]] void reject(fmt::format_string<Args...> message, Args&&... args) {
  throw CertificateRejected(fmt::format(message, std::forward<Args>(args)...));
}

/// One thread's walk over all the trees. It checks the leaves that it is first to reach.
class TreeWalk {
 public:
  using MakeRegion = std::function<std::unique_ptr<RegionChecker>(double safety_factor)>;

  TreeWalk(CertificateReader reader, MakeRegion make_region, std::atomic<Index>& next_leaf,
           RunMonitor& monitor)
      : reader_(std::move(reader)),
        make_region_(std::move(make_region)),
        region_(make_region_(kSafetyFactorWhenVerifying)),
        next_leaf_(next_leaf),
        monitor_(monitor),
        leaves_per_turn_(reader_.header().method == ProofMethod::cells ? kCellsPerTurn : 1) {}

  /// The largest bound that a leaf states.
  double run(const std::vector<size_t>& trees) {
    double bound = 0;
    for (const size_t tree : trees) {
      do {
        descend_to_leaf();
        check_leaf(tree);
        bound = larger(bound, claim_.bound);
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
      if (!region_->allows(split) || std::ssize(path_) >= kDeepestSplit) {
        reject("the split before leaf {} does not fit this network", leaf_);
      }
      region_->enter(split, 0);
      path_.emplace_back(split, 0);
      if (region_->path_bytes() > kMostPathBytes) {
        reject("the path to leaf {} changes slope ranges too often: it needs over 1 GB", leaf_);
      }
      poll();
    }
  }

  void check_leaf(size_t tree) {
    if (Index expected = leaf_; leaf_ % leaves_per_turn_ == 0) {
      has_turn_ = next_leaf_.compare_exchange_strong(expected, leaf_ + leaves_per_turn_);
    }
    if (has_turn_ && !holds(*region_, tree) && !holds_as_found(tree)) {
      poll();
      reject("leaf {} of the certificate does not prove its claim", leaf_);
    }
    ++leaf_;
    poll();
  }

  bool holds(RegionChecker& region, size_t tree) const {
    return region.proved_bound(tree, claim_) <= claim_.bound && claim_.bound < kUnproved;
  }

  // Less room for rounding makes a unit's range narrower, but a narrower range may choose other
  // lines, which widen a later one. So a leaf that fails is tried with the finder's room too.
  bool holds_as_found(size_t tree) {
    if (reader_.header().method != ProofMethod::graph) {
      return false;
    }
    const std::unique_ptr<RegionChecker> region = make_region_(kSafetyFactorWhenFinding);
    for (const auto& [split, side] : path_) {
      poll();
      region->enter(split, side);
    }
    return holds(*region, tree);
  }

  void poll() {
    if (monitor_.stopped()) {
      throw Interrupted();
    }
    monitor_.report([&] { return fmt::format("{} leaves checked", leaf_); });
  }

  bool move_to_next_side() {
    while (!path_.empty()) {
      region_->leave();
      auto& [split, side] = path_.back();
      if (side == 0) {
        region_->enter(split, ++side);
        return true;
      }
      path_.pop_back();
    }
    return false;
  }

  CertificateReader reader_;
  MakeRegion make_region_;
  std::unique_ptr<RegionChecker> region_;
  std::atomic<Index>& next_leaf_;
  RunMonitor& monitor_;
  Index leaves_per_turn_;
  bool has_turn_ = false;
  std::vector<std::pair<Split, int>> path_;
  Claim claim_;
  Index leaf_ = 0;
};

/// Such a leaf takes few bytes, and much work.
bool has_halving_claim(CertificateReader reader) {
  Split split;
  Claim claim;
  while (!reader.at_end() && claim.kind != Claim::Kind::halving) {
    reader.read_node(split, claim);
  }
  return claim.kind == Claim::Kind::halving;
}

void require_same_network(const CertificateHeader& header, std::uint32_t fingerprint) {
  if (header.fingerprint != fingerprint) {
    reject("the certificate was made for another network");
  }
}

VerifyResult verify_ridges(const Network& network, const CertificateReader& reader,
                           const RunControl& run) {
  require_same_network(reader.header(), fingerprint(network));
  return RidgeChecker(network, reader.header().question, false).verify(reader, run);
}

VerifyResult verify_graph(const Graph& graph, const CertificateReader& reader,
                          const RunControl& run) {
  if (reader.header().method == ProofMethod::values) {
    reject("the certificate bounds values, and no Lipschitz constant");
  }
  require_same_network(reader.header(), fingerprint(graph));
  const Question& question = reader.header().question;
  if (first_general_node(graph.nodes()) != nullptr) {
    return GeneralChecker(graph, question, false).verify(reader, run);
  }
  return reader.header().method == ProofMethod::cells
             ? CellChecker(graph, question, false).verify(reader, run)
             : GraphChecker(graph, question, false).verify(reader, run);
}

}  // namespace

VerifyResult Checker::verify(const CertificateReader& reader, const RunControl& run) {
  RunMonitor monitor(run);
  stop_when([&] { return monitor.stopped(); });
  const CertificateHeader& header = reader.header();
  const double slope = slope_between(header.witness);
  if (monitor.stopped()) {
    throw Interrupted();
  }
  if (!(header.lower >= 0 && header.lower <= slope)) {
    reject("the witness has slope {}, not the stated lower bound {}", slope, header.lower);
  }
  const std::vector<size_t> trees = stated_trees(header);
  // One large leaf is better served by threads in its products.
  const size_t least_bytes =
      header.method == ProofMethod::cells ? kLeastCellBytesToShare : kLeastBytesToShare;
  const bool shared =
      (reader.bytes_left() >= least_bytes || has_halving_claim(reader)) && !reader.has_one_leaf();
  std::vector<double> bounds(shared ? ThreadBudget::current() : 1);
  std::atomic<Index> next_leaf = 0;
  parallel_for(std::ssize(bounds), [&](Index thread) {
    const auto make_region = [&](double safety_factor) { return region_checker(safety_factor); };
    bounds[thread] = TreeWalk(reader, make_region, next_leaf, monitor).run(trees);
  });
  const double upper = true_scale(bounds[0]);
  if (upper != header.upper || upper == kUnproved) {
    reject("the leaves prove the upper bound {}, not the stated {}", upper, header.upper);
  }
  Bracket bracket(header.lower, upper, header.witness);
  bracket.randomised_ = has_randomised_claim(upper);
  return {question_, std::move(bracket)};
}

}  // namespace proof

// The bytes may be a mapped file, which must not change between one thread's read and another's,
// so they are copied.
VerifyResult verify(const Graph& graph, std::string_view certificate, const RunControl& run) {
  const ThreadBudget budget(run.threads);
  const std::string bytes(certificate);
  const proof::CertificateReader reader(bytes);
  if (reader.header().method != proof::ProofMethod::ridges) {
    return proof::verify_graph(graph, reader, run);
  }
  if (graph.two_layer() == nullptr) {
    proof::reject("the certificate was made for another network, of two layers");
  }
  return proof::verify_ridges(*graph.two_layer(), reader, run);
}

}  // namespace kinkbound
