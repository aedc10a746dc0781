// Pieces of JSON that reports share. This header is slow to compile: keep it inside src/report.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "kinkbound/certify.hpp"
#include "kinkbound/io.hpp"
#include "kinkbound/question.hpp"

namespace kinkbound::report {

using Json = nlohmann::ordered_json;

/// One line of ASCII: the schema number, then `fields`. Throws InputError for a number that is not
/// finite, which would otherwise turn into null.
std::string json_text(const Json& fields);

Json vector_json(const Vector& vector);

/// The fields `file`, `network` and `assumptions`, and where there are any, `head`, `guesses`,
/// `unstated`, `measured_in` and the names.
Json model_fields(std::string_view file, const GraphModel& model);

/// The fields `domain`, `norm`, and where they apply `metric`, `output`, `margin`, `input`,
/// `output_norm` and the scales.
Json question_fields(const Question& question);

/// All that `certify` reports.
Json certify_fields(std::string_view file, const GraphModel& model, const CertifyOptions& options,
                    const CertifyResult& result);

}  // namespace kinkbound::report
