#include "kinkbound/certify.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "base/require.hpp"
#include "certify/branch_and_bound.hpp"
#include "certify/graph/method.hpp"
#include "certify/ridge/method.hpp"
#include "model/question.hpp"

namespace kinkbound {
namespace {

void validate(const CertifyOptions& options) {
  require(options.gap >= 0 && std::isfinite(options.gap), "gap is {}, but must be 0 or more",
          options.gap);
  require(options.time_limit >= 0, "time_limit is {}, but must be 0 or more", options.time_limit);
  require(options.memory_limit > 0, "memory_limit is {}, but must be positive",
          options.memory_limit);
  require(!options.at_most || (*options.at_most >= 0 && std::isfinite(*options.at_most)),
          "at_most is {}, but must be finite and 0 or more", options.at_most.value_or(0));
}

std::optional<Status> finished(const Bracket& bracket, const CertifyOptions& options) {
  if (options.at_most) {
    const bool decided = bracket.upper() <= *options.at_most || bracket.lower() > *options.at_most;
    return decided ? std::optional(Status::decided) : std::nullopt;
  }
  const bool closed = bracket.upper() <= bracket.lower() * (1 + options.gap);
  return closed ? std::optional(Status::closed) : std::nullopt;
}

CertifyResult narrow_bracket(Method& method, const CertifyOptions& options, RunMonitor& monitor) {
  const auto stop = [&] {
    monitor.report([&] { return fmt::format("the first bracket, {:.1f} s", monitor.seconds()); });
    return monitor.stopped() || (!options.quick && monitor.seconds() >= options.time_limit);
  };
  proof::Checker& checker = method.checker();
  checker.stop_when([&] { return monitor.stopped(); });
  std::vector<OpenNode> roots = method.bound_roots(stop);
  Incumbent incumbent(checker, method.witness_search(), options);
  incumbent.explore(roots[0].bound, stop);

  Status status = monitor.stopped() ? Status::interrupted : Status::quick;
  std::int64_t nodes = 1;
  if (!options.quick && !finished(checker.bracket(), options)) {
    BranchAndBound search(method, incumbent, options, monitor, std::move(roots));
    status = search.run();
    nodes += search.nodes();
  }

  const Bracket bracket = checker.bracket();
  CertifyResult result{.bracket = bracket,
                       .status = finished(bracket, options).value_or(status),
                       .kinks = std::nullopt,
                       .norm_product = 0,
                       .nodes = nodes,
                       .seconds = 0,
                       .certificate = options.certificate ? checker.certificate() : std::string()};
  if (options.at_most && bracket.upper() <= *options.at_most) {
    result.verdict = Verdict::proved;
  } else if (options.at_most) {
    result.verdict = bracket.lower() > *options.at_most ? Verdict::refuted : Verdict::undecided;
  }
  method.describe(result);
  result.seconds = monitor.seconds();
  return result;
}

template <typename Chosen, typename Model>
CertifyResult certify_by(const Model& model, const CertifyOptions& options) {
  validate(options);
  const ThreadBudget budget(options.run.threads);
  RunMonitor monitor(options.run);
  Chosen method(model, options);
  return narrow_bracket(method, options, monitor);
}

}  // namespace

CertifyResult certify(const Network& network, const CertifyOptions& options) {
  validate(network);
  return is_plain(checked_question(network.inputs(), network.outputs(), options.question))
             ? certify_by<RidgeMethod>(network, options)
             : certify_by<GraphMethod>(Graph(network), options);
}

CertifyResult certify(const Graph& graph, const CertifyOptions& options) {
  return graph.two_layer() != nullptr ? certify(*graph.two_layer(), options)
                                      : certify_by<GraphMethod>(graph, options);
}

}  // namespace kinkbound
