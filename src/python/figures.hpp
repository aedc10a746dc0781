// Plots for the results that have no page of their own.
#pragma once

#include "kinkbound/canon.hpp"
#include "kinkbound/certify.hpp"
#include "report/html.hpp"

namespace kinkbound::python {

/// The bracket beside the product of the layers' norms.
report::Html bracket_figure(const CertifyResult& result);

/// The kinks' strengths in order. Empty if there are none.
report::Html kink_figure(const CanonResult& result);

}  // namespace kinkbound::python
