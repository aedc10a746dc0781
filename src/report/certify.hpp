// The reports of `certify` and `verify`. `file` is the model's name as the user gave it.
#pragma once

#include <string>
#include <string_view>

#include "kinkbound/certify.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound::report {

enum class Verdict { proved, refuted, undecided };

/// What a bracket says about the claim L <= limit.
Verdict at_most_verdict(const Bracket& bracket, double limit);

std::string certify_text(std::string_view file, const Model& model, const CertifyOptions& options,
                         const CertifyResult& result);
std::string certify_json(std::string_view file, const Model& model, const CertifyOptions& options,
                         const CertifyResult& result);

std::string verify_text(std::string_view file, const Model& model, const VerifyResult& result);
std::string verify_json(std::string_view file, const Model& model, const VerifyResult& result);
std::string rejection_json(std::string_view file, const Model& model, std::string_view reason);

}  // namespace kinkbound::report
