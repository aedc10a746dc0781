#include "study/verdicts.hpp"

#include "kinkbound/error.hpp"
#include "kinkbound/union.hpp"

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
    if (!model.as_read_model) {
      throw;
    }
    try {
      return verify_union(model.as_read_model(), certificate, run);
    } catch (const CertificateRejected&) {
      throw rejection;
    }
  }
}

}  // namespace kinkbound
