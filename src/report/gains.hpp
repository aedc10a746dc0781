// The reports of `gains`, and of `verify` on its certificates.
#pragma once

#include "kinkbound/gains.hpp"
#include "report/gate.hpp"
#include "report/html.hpp"

namespace kinkbound::report {

/// `search` is null for gains that come from a certificate.
std::string gains_text(std::string_view file, const GraphModel& model, const Gains& gains,
                       const GainsResult* search, const std::optional<Gate>& gate);
std::string gains_json(std::string_view file, const GraphModel& model, const Gains& gains,
                       const GainsResult* search, const std::optional<Gate>& gate);
Html gains_html(std::string_view file, const GraphModel& model, const Gains& gains,
                const GainsResult* search, const std::optional<Gate>& gate);

}  // namespace kinkbound::report
