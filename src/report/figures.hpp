// Plots for the results that have no page of their own.
#pragma once

#include "kinkbound/canon.hpp"
#include "kinkbound/certify.hpp"
#include "report/html.hpp"

namespace kinkbound::report {

/// The bracket beside the product of the layers' norms.
Html bracket_figure(const CertifyResult& result);

/// The kinks' strengths in order. Empty if there are none.
Html kink_figure(const CanonResult& result);

}  // namespace kinkbound::report
