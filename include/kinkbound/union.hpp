#pragma once

#include <vector>

#include "kinkbound/certify.hpp"

namespace kinkbound {

struct UnionResult {
  /// One for each domain, in order. Their own certificates are left empty.
  std::vector<CertifyResult> parts;
  /// Bracket the largest of the parts' constants. Two points from different domains do not count.
  double lower = 0;
  double upper = 0;
  /// Whether that is at most `at_most`, if this was given.
  std::optional<Verdict> verdict;
  /// One file for all parts, if asked for.
  std::string certificate;
};

/// `certify` on each of `domains`, which take the place of the question's. They share the time.
UnionResult certify_union(const Graph& graph, const std::vector<Domain>& domains,
                          const CertifyOptions& options = {});

/// `verify` for each domain. It takes a certificate from `certify` too.
std::vector<VerifyResult> verify_union(const Graph& graph, std::string_view certificate,
                                       const RunControl& run = {});

}  // namespace kinkbound
