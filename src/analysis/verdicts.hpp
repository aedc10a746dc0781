// Verdicts and certificates about a model as it was read.
#pragma once

#include <span>
#include <string_view>

#include "kinkbound/certify.hpp"
#include "kinkbound/gate.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound {

/// The verdict on the larger of two constants.
Verdict joint_verdict(Verdict first, Verdict second);

/// What lower <= x <= upper says about the claim x <= limit.
Verdict bounds_verdict(double lower, double upper, double limit);
/// How a search with a gate has ended, once its proved bounds have given their verdict.
Status status_with(Verdict verdict, Status searched);

/// Whether the constant is at most `limit` on every part.
Verdict union_verdict(std::span<const VerifyResult> parts, double limit);

}  // namespace kinkbound
