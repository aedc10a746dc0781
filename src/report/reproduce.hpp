#pragma once

#include <string>

#include "report/html.hpp"
#include "study/reproduce/reproduce.hpp"

namespace kinkbound::report {

std::string reproduce_text(const reproduction::Result& result);
std::string reproduce_json(const reproduction::Result& result);
Html reproduce_html(const reproduction::Result& result);

}  // namespace kinkbound::report
