#include "study/verdicts.hpp"

#include <algorithm>
#include <cmath>

#include "io/head.hpp"
#include "kinkbound/error.hpp"
#include "kinkbound/union.hpp"
#include "proof/smooth.hpp"
#include "proof/value_unit.hpp"
#include "proof/witness_slope.hpp"

namespace kinkbound {
namespace {

std::vector<Activation> unasked_head(const GraphModel& model) {
  return model.head.chosen || model.head.kept ? std::vector<Activation>()
                                              : io::head_activations(model.head);
}

bool never_stretches(const Activation& activation) {
  return proof::steepest_slope(activation) <= 1;
}

// A head acts on each output apart, so a margin can be steep after it and flat before it.
bool carries_over(Verdict verdict, const std::vector<Activation>& head, const Question& question) {
  return head.empty() || verdict == Verdict::undecided ||
         (verdict == Verdict::proved && !question.margin &&
          std::ranges::all_of(head, never_stretches));
}

bool is_one_to_one(const Activation& activation) {
  return activation.kind() == Activation::Kind::tanh ||
         activation.kind() == Activation::Kind::sigmoid;
}

// Encloses the head's value at a number that rounds to `value`. Every head is monotone.
proof::Interval after_head(const std::vector<Activation>& head, double value) {
  const auto step = [](double number, double direction) {
    return std::nextafter(number, direction * HUGE_VAL);
  };
  proof::Interval range{step(value, -1), step(value, 1)};
  for (const Activation& activation : head) {
    const proof::UnitLine low = proof::unit_value_at(activation, range.low);
    const proof::UnitLine high = proof::unit_value_at(activation, range.high);
    range = {step(low.value - low.error, -1), step(high.value + high.error, 1)};
  }
  return range;
}

bool differ_after_heads(const std::vector<Activation>& first, const std::vector<Activation>& second,
                        const DiffPoint& point) {
  constexpr double kLargest = 1e300;
  for (Index k = 0; k < point.first.size(); ++k) {
    if (std::abs(point.first[k]) < kLargest && std::abs(point.second[k]) < kLargest) {
      const proof::Interval a = after_head(first, point.first[k]);
      const proof::Interval b = after_head(second, point.second[k]);
      if (a.high < b.low || b.high < a.low) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

Verdict joint_verdict(Verdict first, Verdict second) {
  if (first == Verdict::refuted || second == Verdict::refuted) {
    return Verdict::refuted;
  }
  return first == Verdict::proved ? second : first;
}

Verdict model_verdict(const GraphModel& model, const VerifyResult& result, double limit) {
  const Verdict verdict = at_most_verdict(result.bracket, limit);
  const std::vector<Activation> head = unasked_head(model);
  if (carries_over(verdict, head, result.question)) {
    return verdict;
  }
  const bool still_refuted =
      verdict == Verdict::refuted &&
      proof::witness_slope(io::with_activations(model.graph, head), result.question,
                           result.bracket.witness()) > limit;
  return still_refuted ? verdict : Verdict::undecided;
}

Verdict model_verdict(const GraphModel& model, const CertifyOptions& options,
                      const CertifyResult& result) {
  const double limit = options.at_most.value_or(0);
  const Verdict verdict = at_most_verdict(result.bracket, limit);
  const std::vector<Activation> head = unasked_head(model);
  if (carries_over(verdict, head, options.question)) {
    return verdict;
  }
  CertifyOptions again = options;
  again.certificate = false;
  again.time_limit = std::max(options.time_limit - result.seconds, 0.0);
  try {
    const CertifyResult whole = certify(io::with_activations(model.graph, head), again);
    return at_most_verdict(whole.bracket, limit) == verdict ? verdict : Verdict::undecided;
  } catch (const InputError&) {
    return Verdict::undecided;  // a question that has no answer at this depth
  }
}

DiffVerdict model_verdict(const GraphModel& first, const GraphModel& second,
                          const Question& question, const DiffResult& result) {
  const std::vector<Activation> a = unasked_head(first);
  const std::vector<Activation> b = unasked_head(second);
  if (a.empty() && b.empty()) {
    return result.verdict;
  }
  const bool all_known =
      a.size() == first.head.steps.size() && b.size() == second.head.steps.size();
  const bool same = a == b && (all_known || first.head.steps == second.head.steps);
  bool stands = same;
  if (result.verdict == DiffVerdict::different) {
    const bool at_point = result.point && question.domain.kind() != Domain::Kind::sphere &&
                          differ_after_heads(a, b, *result.point);
    stands = (same || all_known) && (at_point || (same && std::ranges::all_of(a, is_one_to_one)));
  }
  return stands && !question.margin ? result.verdict : DiffVerdict::undecided;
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
