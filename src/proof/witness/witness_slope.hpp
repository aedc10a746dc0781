// The checker's proof of a lower bound.
#pragma once

#include "kinkbound/bracket.hpp"
#include "kinkbound/graph.hpp"
#include "kinkbound/question.hpp"

namespace kinkbound::proof {

/// A proved lower bound on the slope between the witness's points: the exact slope rounded down,
/// or with smooth units a bound that is as a rule within 2^-50 of it. `checked` must have come from
/// `checked_question`. Uses the thread budget.
///
/// Equal points give 0. Throws CertificateRejected unless the points are finite, of the network's
/// dimension and exactly in the domain. The sphere has too few points of doubles for that. There, x
/// must be within 1e-12 of it, and stands for the point e - 2 v <e, v> / <v, v> on it, where v = x
/// - e and e is the unit vector opposite to the first largest coordinate of x.
double witness_slope(const Network& network, const Question& checked, const Witness& witness);
/// The same at any depth. The bound is as a rule within 2^-50 of the slope.
double witness_slope(const Graph& graph, const Question& checked, const Witness& witness);

}  // namespace kinkbound::proof
