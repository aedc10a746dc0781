// Verdicts about a model as it was read. A head that was dropped without being asked for is still
// part of the user's model, so a verdict stands only if it holds both before and after the head.
#pragma once

#include <string_view>

#include "kinkbound/certify.hpp"
#include "kinkbound/diff.hpp"
#include "kinkbound/gate.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound {

/// The verdict on the larger of two constants.
Verdict joint_verdict(Verdict first, Verdict second);

/// The verdict on `options.at_most`, which must be set. May certify the model again with its head,
/// in the time that `result` has left.
Verdict model_verdict(const GraphModel& model, const CertifyOptions& options,
                      const CertifyResult& result);

/// The same with no solver, for a certificate.
Verdict model_verdict(const GraphModel& model, const VerifyResult& result, double limit);

/// `result.verdict`, or undecided if the heads may overturn it.
DiffVerdict model_verdict(const GraphModel& first, const GraphModel& second,
                          const Question& question, const DiffResult& result);

/// `verify_union`, which also accepts a certificate about `model.as_read_model`.
std::vector<VerifyResult> verify_model(const GraphModel& model, std::string_view certificate,
                                       const RunControl& run);

}  // namespace kinkbound
