#pragma once

#include "kinkbound/certify.hpp"
#include "proof/graph/known_ranges.hpp"

namespace kinkbound {

/// A quick run with no search for a witness, which is most of such a run on all but wide layers.
/// Only the bracket, whose lower end is 0, and the certificate are filled in. `known` saves work
/// if it fits the graph.
CertifyResult upper_end_alone(const Graph& graph, const CertifyOptions& options,
                              const proof::KnownRanges& known);

}  // namespace kinkbound
