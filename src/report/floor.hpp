// The reports of `floor`, and the pieces of them that other reports reuse.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "kinkbound/floor.hpp"

namespace kinkbound::report {

std::string floor_text(const FloorOptions& options, const FloorResult& result);
std::string floor_json(const FloorOptions& options, const FloorResult& result);

/// "L >= 8.28207", "no such network fits", or "none: " and the hypothesis that fails.
std::string floor_summary(const FloorResult& result);

/// Labelled lines: the floor, its probability and its proof.
std::string floor_lines(const FloorOptions& options, const FloorResult& result);
/// Labelled lines: the floor of test P, and its probability.
std::string any_function_lines(double floor, const LawSetting& setting);
/// "with probability at least 1 - 0.01 over the data".
std::string chance_text(const LawSetting& setting);
/// Labelled lines: what is assumed of the inputs and labels, and the error.
std::string law_setting_lines(const LawSetting& setting);
/// Labelled lines: the paper's rates, and the side conditions that they miss.
std::string rate_lines(const FloorResult& result);

/// The fields `fit_possible` and `rates`, and where they apply `floor`, `failed_hypothesis`,
/// `any_function`, `kinks` and `proof`. `floor` is null if no fit is possible, and absent if a
/// hypothesis fails.
nlohmann::ordered_json floor_fields(const FloorResult& result);
nlohmann::ordered_json law_setting_fields(const LawSetting& setting);
/// `hidden` and `norms`, or no field for a two-layer request.
nlohmann::ordered_json law_layer_fields(const FloorOptions& options);

/// As the option --inputs spells it.
const char* input_law_name(InputLaw law);

}  // namespace kinkbound::report
