#include "kinkbound/union.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "analysis/verdicts.hpp"
#include "base/require.hpp"
#include "base/run_monitor.hpp"
#include "kinkbound/gate.hpp"
#include "proof/certificate/bundle.hpp"
#include "proof/certificate/certificate.hpp"
#include "proof/certificate/outer_box.hpp"

namespace kinkbound {
namespace {

/// Boxes still get first brackets of their own for this long after the time limit.
constexpr double kUnionGraceSeconds = 0.1;

bool is_box(const Domain& domain) { return domain.kind() == Domain::Kind::box; }

Domain hull_of_boxes(std::span<const Domain> boxes, Index inputs) {
  Vector lower = Vector::Constant(inputs, HUGE_VAL);
  Vector upper = -lower;
  for (const Domain& each : boxes) {
    const Domain box = each.in_dimension(inputs);
    lower = lower.cwiseMin(box.lower());
    upper = upper.cwiseMax(box.upper());
  }
  return Domain::box(std::move(lower), std::move(upper));
}

class UnionSearch {
 public:
  UnionSearch(const Graph& graph, const CertifyOptions& options)
      : graph_(graph), options_(options), monitor_(options.run), each_(options) {}

  UnionResult run(std::span<const Domain> domains) {
    auto left = domains;
    for (; !left.empty() && !(is_late() && can_share_a_bound(left)); left = left.subspan(1)) {
      const double spent =
          result_.parts.empty() ? 0 : std::min(monitor_.seconds(), options_.time_limit);
      const double share = (options_.time_limit - spent) / static_cast<double>(left.size());
      CertifyResult part = search(left[0], result_.verdict == Verdict::refuted ? 0 : share);
      bundle_.parts.push_back({0, std::exchange(part.certificate, {})});
      add(std::move(part));
    }
    if (!left.empty()) {
      bound_together(left);
    }
    if (options_.certificate) {
      result_.certificate = domains.size() == 1 ? std::move(bundle_.parts[0].certificate)
                                                : proof::write_bundle(bundle_);
    }
    return std::move(result_);
  }

 private:
  bool is_late() {
    return !result_.parts.empty() &&
           (monitor_.stopped() ||
            (!options_.quick && monitor_.seconds() > options_.time_limit + kUnionGraceSeconds));
  }

  static bool can_share_a_bound(std::span<const Domain> domains) {
    return domains.size() > 1 && std::ranges::all_of(domains, is_box);
  }

  CertifyResult search(const Domain& domain, double seconds) {
    each_.question.domain = domain;
    each_.time_limit = seconds;
    return certify(graph_, each_);
  }

  void add(CertifyResult part) {
    result_.lower = std::max(result_.lower, part.bracket.lower());
    result_.upper = std::max(result_.upper, part.bracket.upper());
    if (part.verdict) {
      result_.verdict = joint_verdict(result_.verdict.value_or(Verdict::proved), *part.verdict);
    }
    result_.parts.push_back(std::move(part));
  }

  /// By one first bracket, on the least box that holds them all.
  void bound_together(std::span<const Domain> boxes) {
    CertifyResult part = search(hull_of_boxes(boxes, graph_.inputs()), 0);
    bundle_.indirect.push_back({0, std::exchange(part.certificate, {})});
    const proof::OuterBox cover(graph_, {each_.question, part.bracket});
    const std::uint32_t fingerprint = options_.certificate ? proof::fingerprint(graph_) : 0;
    part.status = monitor_.stopped() ? Status::interrupted : Status::time_limit;
    part.kinks.reset();
    for (const Domain& box : boxes) {
      const VerifyResult covered = cover.on(box);
      part.bracket = covered.bracket;
      if (options_.at_most) {
        part.verdict = at_most_verdict(part.bracket, *options_.at_most);
      }
      if (options_.certificate) {
        bundle_.indirect.push_back({0, proof::bare_header(fingerprint, covered.question)});
      }
      add(part);
      part.nodes = 0;
      part.seconds = 0;
    }
  }

  const Graph& graph_;
  const CertifyOptions& options_;
  RunMonitor monitor_;
  CertifyOptions each_;
  UnionResult result_;
  proof::Bundle bundle_{proof::Bundle::Kind::domains, {}};
};

}  // namespace

UnionResult certify_union(const Graph& graph, const std::vector<Domain>& domains,
                          const CertifyOptions& options) {
  require(!domains.empty(), "the union has no domain");
  return UnionSearch(graph, options).run(domains);
}

std::vector<VerifyResult> verify_union(const Graph& graph, std::string_view certificate,
                                       const RunControl& run) {
  if (!proof::bundle_kind(certificate)) {
    return {verify(graph, certificate, run)};
  }
  const proof::Bundle bundle = proof::read_bundle(certificate, proof::Bundle::Kind::domains);
  std::vector<VerifyResult> results;
  const auto add = [&](VerifyResult part) {
    results.push_back(std::move(part));
    Question first_here = results[0].question;
    first_here.domain = results.back().question.domain;
    require_same_question(graph, results.back().question, first_here);
  };
  for (const auto& part : bundle.parts) {
    add(verify(graph, part.certificate, run));
  }
  if (!bundle.indirect.empty()) {
    const proof::OuterBox cover(graph, verify(graph, bundle.indirect[0].certificate, run));
    for (const auto& part : std::span(bundle.indirect).subspan(1)) {
      add(cover.on(proof::CertificateReader(part.certificate).header().question.domain));
    }
  }
  return results;
}

}  // namespace kinkbound
