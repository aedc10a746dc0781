// The reports of `fit`. `file` is where the network is saved, as the user gave it.
#pragma once

#include <string>
#include <string_view>

#include "kinkbound/fit.hpp"

namespace kinkbound::report {

std::string fit_text(std::string_view file, const Dataset& data, const FitOptions& options,
                     const FitResult& result, std::optional<double> form_limit);
std::string fit_json(std::string_view file, const Dataset& data, const FitOptions& options,
                     const FitResult& result, std::optional<double> form_limit);

}  // namespace kinkbound::report
