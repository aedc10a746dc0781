#include "certify/remote/workers.hpp"

#include "base/parallel.hpp"
#include "base/require.hpp"
#include "base/run_monitor.hpp"
#include "certify/cells/method.hpp"
#include "certify/couplings/method.hpp"
#include "certify/graph/method.hpp"
#include "certify/remote/messages.hpp"
#include "certify/ridge/method.hpp"

namespace kinkbound {
namespace {

/// Long beside a round trip, and short beside a pass, which waits for its last job.
constexpr double kSecondsOfAJob = 0.25;
/// Each job leaves its cursor's memory with the checker.
constexpr int kMostJobsOfASetup = 64;

thread_local RemoteWorkers* innermost_workers = nullptr;

std::unique_ptr<Method> make_method(proof::ProofMethod kind, const Graph& graph,
                                    const CertifyOptions& options) {
  if (first_general_node(graph.nodes()) != nullptr) {
    return std::make_unique<GeneralMethod>(graph, options);
  }
  if (kind == proof::ProofMethod::cells) {
    return std::make_unique<CellMethod>(graph, options);
  }
  if (kind == proof::ProofMethod::ridges && graph.two_layer() != nullptr) {
    return std::make_unique<RidgeMethod>(*graph.two_layer(), options);
  }
  return std::make_unique<GraphMethod>(graph, options);
}

}  // namespace

RemoteWorkers::RemoteWorkers() : outer_(std::exchange(innermost_workers, this)) {}
RemoteWorkers::~RemoteWorkers() { innermost_workers = outer_; }
RemoteWorkers* RemoteWorkers::current() { return innermost_workers; }

struct RegionWorker::Setup {
  Setup(const Graph& graph, std::string_view given, const remote::Terms& terms) : statement(given) {
    const proof::CertificateHeader header = proof::CertificateReader(statement).header();
    options.question = header.question;
    options.gap = terms.gap;
    options.time_limit = terms.time_limit;
    options.at_most = terms.at_most >= 0 ? std::optional(terms.at_most) : std::nullopt;
    options.seed = terms.seed;
    options.certificate = terms.certificate;
    method = make_method(header.method, graph, options);
    require(method->checker().statement() == statement,
            "a worker was given another network than the one that is being certified");
    roots = method->bound_roots([] { return false; });
    if (!roots.empty() && method->can_branch()) {
      incumbent.emplace(method->checker(), method->witness_search(), options);
    }
  }

  /// The root's solution, to start a leaf from.
  [[nodiscard]] std::shared_ptr<const void> warm_start(std::int32_t tree) const {
    const auto root = std::ranges::find(roots, tree, &OpenNode::tree);
    return root != roots.end() ? root->warm_start : nullptr;
  }

  std::string statement;
  CertifyOptions options;
  std::unique_ptr<Method> method;
  std::vector<OpenNode> roots;
  /// None if this machine's rounding has made the method decline.
  std::optional<Incumbent> incumbent;
  int jobs = 0;
};

RegionWorker::RegionWorker(Graph graph) : graph_(std::move(graph)) {}
RegionWorker::RegionWorker(RegionWorker&& other) noexcept = default;
RegionWorker& RegionWorker::operator=(RegionWorker&& other) noexcept = default;
RegionWorker::~RegionWorker() = default;

std::string RegionWorker::expand(std::string job, const RunControl& run) {
  const ThreadBudget budget(1);
  proof::Parcel parcel(std::move(job));
  const std::string_view statement = parcel.take_bytes();
  auto terms = parcel.take<remote::Terms>();
  if (!setup_ || setup_->statement != statement || ++setup_->jobs == kMostJobsOfASetup) {
    setup_ = std::make_unique<Setup>(graph_, statement, terms);
  }
  require(setup_->incumbent.has_value(), "a worker cannot branch on this network");
  Incumbent& incumbent = *setup_->incumbent;
  if (Witness witness = remote::take_witness(parcel); terms.lower > incumbent.lower()) {
    incumbent.offer_whole(std::move(witness));
  }

  RunMonitor monitor(run);
  const auto over = [&] { return monitor.stopped() || monitor.seconds() > kSecondsOfAJob; };
  Expansion expansion;
  // However slow a node is, a job does one.
  const std::unique_ptr<NodeSolver> solver =
      setup_->method->new_solver(incumbent, [&] { return expansion.nodes > 0 && over(); });
  terms.assignment.most_nodes = std::numeric_limits<std::int32_t>::max();
  proof::TreeTransfer trees;
  proof::Parcel subtrees;
  for (size_t region = 0; region < terms.regions; ++region) {
    const auto [bound, place, tree] = parcel.take<remote::Leaf>();
    const OpenNode open{bound, trees.take_path(tree, parcel), tree, setup_->warm_start(tree), 0, 0,
                        place};
    expansion.open.clear();
    if (region > 0 && over()) {
      expansion.open.push_back(open);
    } else {
      solver->expand(open, terms.assignment, expansion);
    }
    std::unordered_map<const proof::Node*, std::int32_t> labels;
    subtrees.put(expansion.open.size());
    for (const OpenNode& leaf : expansion.open) {
      labels.emplace(leaf.node, labels.size());
      subtrees.put(remote::Leaf{leaf.bound, leaf.place, tree});
    }
    proof::TreeTransfer::put_subtree(open.node, labels, terms.certificate, subtrees);
  }
  proof::Parcel result;
  result.put(remote::Tally{expansion.stalled, expansion.nodes, incumbent.lower()});
  remote::put_witness(incumbent.witness(), result);
  return result.bytes() + subtrees.bytes();
}

}  // namespace kinkbound
