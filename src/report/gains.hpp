// The reports of `gains`, and of `verify` on its certificates.
#pragma once

#include "kinkbound/gains.hpp"
#include "kinkbound/io.hpp"
#include "report/html.hpp"

namespace kinkbound::report {

/// `search` is null for gains that come from a certificate.
std::string gains_text(std::string_view file, const GraphModel& model, const Gains& gains,
                       const GainsResult* search);
std::string gains_json(std::string_view file, const GraphModel& model, const Gains& gains,
                       const GainsResult* search);
Html gains_html(std::string_view file, const GraphModel& model, const Gains& gains,
                const GainsResult* search);

}  // namespace kinkbound::report
