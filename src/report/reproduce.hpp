#pragma once

#include <string>

#include "paper/reproduce/reproduce.hpp"
#include "report/html.hpp"

namespace kinkbound::report {

std::string reproduce_text(const reproduction::Result& result);
std::string reproduce_json(const reproduction::Result& result);
Html reproduce_html(const reproduction::Result& result);

}  // namespace kinkbound::report
