#include "study/verdicts.hpp"

#include "kinkbound/error.hpp"
#include "kinkbound/union.hpp"

#include "io/earlier_rounding.hpp"

namespace kinkbound {

Verdict joint_verdict(Verdict first, Verdict second) {
  if (first == Verdict::refuted || second == Verdict::refuted) {
    return Verdict::refuted;
  }
  return first == Verdict::proved ? second : first;
}

Verdict union_verdict(std::span<const VerifyResult> parts, double limit) {
  Verdict verdict = Verdict::proved;
  for (const VerifyResult& part : parts) {
    verdict = joint_verdict(verdict, at_most_verdict(part.bracket, limit));
  }
  return verdict;
}

std::vector<VerifyResult> verify_model(const GraphModel& model, std::string_view certificate,
                                       const RunControl& run) {
  try {
    return verify_union(model.graph, certificate, run);
  } catch (const CertificateRejected& rejection) {
    const auto read_again = io::earlier_rounding(model);
    if (!read_again) {
      throw;
    }
    try {
      return verify_union(read_again(), certificate, run);
    } catch (const CertificateRejected&) {
      throw rejection;
    }
  }
}

}  // namespace kinkbound
