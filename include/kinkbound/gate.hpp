// What a gate in CI asks of a result that `verify` has accepted.
#pragma once

#include "kinkbound/certify.hpp"

namespace kinkbound {

/// What a bracket says about the claim L <= limit.
Verdict at_most_verdict(const Bracket& bracket, double limit);

/// Throws CertificateRejected, naming the difference, unless both ask for the same constant of
/// `graph`.
void require_same_question(const Graph& graph, const Question& answered, const Question& asked);

}  // namespace kinkbound
