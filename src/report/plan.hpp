// The reports of `plan`.
#pragma once

#include <string>

#include "kinkbound/floor.hpp"

namespace kinkbound::report {

std::string plan_text(const PlanOptions& options, const PlanResult& result);
std::string plan_json(const PlanOptions& options, const PlanResult& result);

}  // namespace kinkbound::report
