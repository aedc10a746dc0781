// The reports of `eval`: one row of outputs for each row of inputs.
#pragma once

#include <string>
#include <string_view>

#include "kinkbound/io.hpp"

namespace kinkbound::report {

std::string eval_text(std::string_view file, const GraphModel& model, const Matrix& outputs);
std::string eval_json(std::string_view file, const GraphModel& model, const Matrix& outputs);

}  // namespace kinkbound::report
