// The reports of `certify` and `verify`. `file` is the model's name as the user gave it.
#pragma once

#include <string>
#include <string_view>

#include "kinkbound/certify.hpp"
#include "kinkbound/io.hpp"
#include "study/verdicts.hpp"

namespace kinkbound::report {

/// `verdict` is the result of `model_verdict`, which these call themselves if it is not given.
std::string certify_text(std::string_view file, const GraphModel& model,
                         const CertifyOptions& options, const CertifyResult& result,
                         std::optional<Verdict> verdict = {});
std::string certify_json(std::string_view file, const GraphModel& model,
                         const CertifyOptions& options, const CertifyResult& result,
                         std::optional<Verdict> verdict = {});

std::string verify_text(std::string_view file, const GraphModel& model, const VerifyResult& result);
std::string verify_json(std::string_view file, const GraphModel& model, const VerifyResult& result);
std::string rejection_json(std::string_view file, const GraphModel& model, std::string_view reason);

}  // namespace kinkbound::report
