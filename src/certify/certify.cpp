#include "kinkbound/certify.hpp"

#include <algorithm>

#include "base/narrow.hpp"
#include "base/parallel.hpp"
#include "base/require.hpp"
#include "certify/branch_and_bound.hpp"
#include "certify/norm_product.hpp"
#include "certify/root_bound.hpp"

namespace kinkbound {
namespace {

/// With one tree for each row or column of the Jacobian, roots are solved until their factors have
/// had this many entries in all. The others keep the triangle inequality until they are branched.
constexpr Index kRootEntryBudget = Index{1} << 23;

void validate(const CertifyOptions& options) {
  require(options.gap >= 0 && std::isfinite(options.gap), "gap is {}, but must be 0 or more",
          options.gap);
  require(options.time_limit >= 0, "time_limit is {}, but must be 0 or more", options.time_limit);
  require(options.memory_limit > 0, "memory_limit is {}, but must be positive",
          options.memory_limit);
  require(!options.at_most || (*options.at_most >= 0 && std::isfinite(*options.at_most)),
          "at_most is {}, but must be finite and 0 or more", options.at_most.value_or(0));
}

/// Proves a bound at the root of each tree but the cone's, and returns them by falling bound.
std::vector<OpenNode> bound_roots(proof::Checker& checker, std::uint64_t seed,
                                  const std::function<bool()>& stop) {
  proof::Cursor& cursor = checker.new_cursor();
  Random random(seed);
  const auto cold_start =
      std::make_shared<const LowRank>(widened({}, checker.tasks()[0].factors, kLanes, random));
  std::vector<OpenNode> roots;
  for (const proof::Task& task : checker.tasks()) {
    if (task.goal != proof::Goal::cone) {
      cursor.seek(task, checker.root(roots.size()));
      cursor.prove({}, proof::kUnproved);
      roots.push_back({cursor.bound(), cursor.node(), &task, cold_start});
    }
  }
  std::sort(roots.rbegin(), roots.rend());
  double largest_solved = 0;
  Index entries = 0;
  for (OpenNode& root : roots) {
    if (root.bound <= largest_solved || entries > kRootEntryBudget || (entries > 0 && stop())) {
      break;
    }
    cursor.seek(*root.task, root.node);
    root.warm_start = std::make_shared<const LowRank>(bound_root(cursor, random, stop));
    root.bound = cursor.bound();
    largest_solved = std::max(largest_solved, root.bound);
    const proof::Factors& factors = root.task->factors;
    entries += 1 + (factors.sparse_a == nullptr
                        ? factors.a->size()
                        : factors.sparse_a->entry_count() + factors.a_size() * factors.a_size());
  }
  std::sort(roots.rbegin(), roots.rend());
  return roots;
}

std::optional<Status> verdict(const Bracket& bracket, const CertifyOptions& options) {
  if (options.at_most) {
    const bool decided = bracket.upper() <= *options.at_most || bracket.lower() > *options.at_most;
    return decided ? std::optional(Status::decided) : std::nullopt;
  }
  const bool closed = bracket.upper() <= bracket.lower() * (1 + options.gap);
  return closed ? std::optional(Status::closed) : std::nullopt;
}

}  // namespace

CertifyResult certify(const Network& network, const CertifyOptions& options) {
  validate(options);
  const ThreadBudget budget(options.run.threads);
  Watch watch(options.run);
  const auto stop = [&] {
    watch.report([&] { return fmt::format("the first bracket, {:.1f} s", watch.seconds()); });
    return watch.stopped() || (!options.quick && watch.seconds() >= options.time_limit);
  };

  proof::Checker checker(network, options.question, options.certificate);
  const double product = norm_product(network, checker.question());
  std::vector<OpenNode> roots = bound_roots(checker, options.seed, stop);
  Incumbent incumbent(checker, options);
  incumbent.hint(roots[0].task->factors, *roots[0].warm_start);
  incumbent.explore(roots[0].bound, stop);

  Status status = watch.stopped() ? Status::interrupted : Status::quick;
  std::int64_t nodes = 1;
  if (!options.quick && !verdict(checker.bracket(), options)) {
    BranchAndBound search(checker, incumbent, options, watch, std::move(roots));
    status = search.run();
    nodes += search.nodes();
  }

  const Bracket bracket = checker.bracket();
  std::string certificate = options.certificate ? checker.certificate() : std::string();
  return {.bracket = bracket,
          .status = verdict(bracket, options).value_or(status),
          .kinks = checker.form().kinks,
          .norm_product = product,
          .nodes = nodes,
          .seconds = watch.seconds(),
          .certificate = std::move(certificate)};
}

CertifyResult certify(const Graph& graph, const CertifyOptions& options) {
  require(graph.two_layer() != nullptr, "certify needs a two-layer network");
  return certify(*graph.two_layer(), options);
}

}  // namespace kinkbound
