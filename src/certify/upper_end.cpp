#include "certify/upper_end.hpp"

#include "base/parallel.hpp"
#include "certify/couplings/method.hpp"
#include "certify/graph/method.hpp"

namespace kinkbound {
namespace {

CertifyResult bound_roots_alone(Method& method, Index inputs, const CertifyOptions& options) {
  const std::function<bool()> stop = [&] { return options.run.stop && options.run.stop(); };
  proof::Checker& checker = method.checker();
  checker.stop_when(stop);
  method.bound_roots(stop);
  // If the domain lacks the origin, the checker takes another point.
  checker.offer_whole_witness({Vector::Zero(inputs), Vector::Zero(inputs)});
  return {.bracket = checker.bracket(),
          .status = Status::quick,
          .kinks = std::nullopt,
          .norm_product = 0,
          .nodes = 1,
          .seconds = 0,
          .certificate = options.certificate ? checker.certificate() : ""};
}

}  // namespace

CertifyResult upper_end_alone(const Graph& graph, const CertifyOptions& options,
                              const proof::KnownRanges& known) {
  const ThreadBudget budget(options.run.threads);
  if (first_general_node(graph.nodes()) != nullptr) {
    GeneralMethod method(graph, options);
    return bound_roots_alone(method, graph.inputs(), options);
  }
  GraphMethod method(graph, options);
  static_cast<proof::GraphChecker&>(method.checker()).start_from(known);
  return bound_roots_alone(method, graph.inputs(), options);
}

}  // namespace kinkbound
