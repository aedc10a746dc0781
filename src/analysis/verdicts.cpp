#include "analysis/verdicts.hpp"

#include "kinkbound/gains.hpp"

#include "kinkbound/error.hpp"
#include "kinkbound/union.hpp"

namespace kinkbound {

namespace {

/// `doubt(i, j)` is how far inside that range the truth may lie, at either end.
template <typename Doubt>
Verdict gains_verdict(const Gains& gains, Limits limits, const Doubt& doubt) {
  const Question& question = gains.question;
  const Domain& domain = question.domain;
  Verdict verdict = Verdict::proved;
  for (Index j = 0; j < gains.least.cols(); ++j) {
    const bool fixed = domain.kind() == Domain::Kind::box && domain.lower()[j] == domain.upper()[j];
    const bool asked = question.inputs.empty() || std::ranges::binary_search(question.inputs, j);
    for (Index i = 0; i < gains.least.rows() && asked && !fixed; ++i) {
      const double least = gains.least(i, j);
      const double most = gains.most(i, j);
      if (question.output.value_or(i) == i) {
        const Verdict over = bounds_verdict(std::max(most - doubt(i, j), least), most, limits.most);
        const Verdict under =
            bounds_verdict(-std::min(least + doubt(i, j), most), -least, -limits.least);
        verdict = joint_verdict(verdict, joint_verdict(over, under));
      }
    }
  }
  return verdict;
}

}  // namespace

Verdict within_verdict(const Gains& gains, Limits limits) {
  return gains_verdict(gains, limits, [](Index /*i*/, Index /*j*/) { return HUGE_VAL; });
}

Verdict within_verdict(const GainsResult& result, double gap, Limits limits) {
  const Gains& gains = result.gains;
  return gains_verdict(gains, limits, [&](Index i, Index j) {
    const double size = std::max(-gains.least(i, j), gains.most(i, j));
    return result.wide(i, j) ? HUGE_VAL : (gap + 1e-9) * size;
  });
}

Verdict joint_verdict(Verdict first, Verdict second) {
  if (first == Verdict::refuted || second == Verdict::refuted) {
    return Verdict::refuted;
  }
  return first == Verdict::proved ? second : first;
}

Verdict bounds_verdict(double lower, double upper, double limit) {
  if (upper <= limit) {
    return Verdict::proved;
  }
  return lower > limit ? Verdict::refuted : Verdict::undecided;
}

Status status_with(Verdict verdict, Status searched) {
  if (verdict != Verdict::undecided) {
    return Status::decided;
  }
  return searched == Status::decided ? Status::stalled : searched;
}

Verdict union_verdict(std::span<const VerifyResult> parts, double limit) {
  Verdict verdict = Verdict::proved;
  for (const VerifyResult& part : parts) {
    verdict = joint_verdict(verdict, at_most_verdict(part.bracket, limit));
  }
  return verdict;
}

}  // namespace kinkbound
