#include "kinkbound/union.hpp"

#include <algorithm>
#include <utility>

#include "base/require.hpp"
#include "base/run_monitor.hpp"
#include "proof/bundle.hpp"
#include "study/verdicts.hpp"

namespace kinkbound {

UnionResult certify_union(const Graph& graph, const std::vector<Domain>& domains,
                          const CertifyOptions& options) {
  require(!domains.empty(), "the union has no domain");
  const RunMonitor clock(options.run);
  UnionResult result;
  proof::Bundle bundle{proof::Bundle::Kind::domains, {}};
  CertifyOptions each = options;
  for (const Domain& domain : domains) {
    const auto left = static_cast<double>(domains.size() - result.parts.size());
    const double spent = result.parts.empty() ? 0 : std::min(clock.seconds(), options.time_limit);
    each.question.domain = domain;
    each.time_limit = result.verdict == Verdict::refuted ? 0 : (options.time_limit - spent) / left;
    CertifyResult& part = result.parts.emplace_back(certify(graph, each));
    result.lower = std::max(result.lower, part.bracket.lower());
    result.upper = std::max(result.upper, part.bracket.upper());
    if (part.verdict) {
      result.verdict = joint_verdict(result.verdict.value_or(Verdict::proved), *part.verdict);
    }
    bundle.parts.push_back({0, std::exchange(part.certificate, {})});
  }
  if (options.certificate) {
    result.certificate =
        domains.size() == 1 ? std::move(bundle.parts[0].certificate) : proof::write_bundle(bundle);
  }
  return result;
}

std::vector<VerifyResult> verify_union(const Graph& graph, std::string_view certificate,
                                       const RunControl& run) {
  if (!proof::bundle_kind(certificate)) {
    return {verify(graph, certificate, run)};
  }
  std::vector<VerifyResult> results;
  for (const auto& part : proof::read_bundle(certificate, proof::Bundle::Kind::domains).parts) {
    results.push_back(verify(graph, part.certificate, run));
    Question first_here = results[0].question;
    first_here.domain = results.back().question.domain;
    require_same_question(graph, results.back().question, first_here);
  }
  return results;
}

}  // namespace kinkbound
