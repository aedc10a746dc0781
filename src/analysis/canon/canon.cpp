#include "kinkbound/canon.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/canon/merge.hpp"
#include "base/interrupt.hpp"
#include "base/parallel.hpp"
#include "base/require.hpp"
#include "model/question.hpp"
#include "proof/canon/rounded_form.hpp"

namespace kinkbound {
namespace {

constexpr int kMergeAttempts = 8;

/// Restates `second`, the canonical form of `first`'s network, in the units behind `first`.
void trace_units(const proof::RoundedCanon& first, proof::RoundedCanon& second) {
  for (CanonKink& kink : second.kinks) {
    std::vector<Index> units;
    for (const Index earlier : kink.units) {
      const std::vector<Index>& behind = first.kinks[earlier].units;
      units.insert(units.end(), behind.begin(), behind.end());
    }
    std::ranges::sort(units);
    units.erase(std::unique(units.begin(), units.end()), units.end());
    kink.units = std::move(units);
  }
  second.fates = first.fates;
}

/// A choice of merges is kept only if its proved change, with all rounding, is within `tolerance`.
proof::RoundedCanon merged_within(proof::RoundedCanon exact, const Domain& domain, double tolerance,
                                  RunMonitor& monitor) {
  const analysis::KinkMover mover(exact.network, domain, monitor);
  double budget = tolerance - exact.change.size();
  for (int attempt = 0; attempt < kMergeAttempts; ++attempt) {
    const analysis::MovedKinks moved = mover.move_within(budget);
    if (moved.moved == 0) {
      break;
    }
    proof::RoundedCanon merged = proof::rounded_canon(moved.network, domain, monitor);
    merged.change.add(exact.change);
    merged.change.add(moved.change);
    if (merged.change.size() <= tolerance) {
      trace_units(exact, merged);
      return merged;
    }
    const double excess = merged.change.size() - tolerance;
    budget = std::max(moved.spent / 2, moved.spent - std::ldexp(excess, attempt + 1));
  }
  return exact;
}

void mark_lasting_units(const std::vector<CanonKink>& kinks, std::vector<UnitFate>& fates) {
  for (const CanonKink& kink : kinks) {
    for (const Index unit : kink.units) {
      fates[unit] =
          std::min(fates[unit], kink.units.size() == 1 ? UnitFate::kept : UnitFate::merged);
    }
  }
}

}  // namespace

CanonResult canon(const Network& network, const CanonOptions& options) {
  Question question;
  question.domain = options.domain;
  const Domain domain = checked_question(network, question).domain;
  require(options.tolerance >= 0 && std::isfinite(options.tolerance),
          "the tolerance is {}, but must be finite and not negative", options.tolerance);
  for (const Activation& activation : network.activations) {
    require(activation.is_piecewise_linear(),
            "the activation {} is smooth, so the network has no kinks and no canonical form: only "
            "piecewise-linear activations, such as ReLU, have one",
            activation.name());
  }
  const ThreadBudget threads(options.run.threads);
  RunMonitor monitor(options.run);
  const Interruptible scope([&] { return monitor.stopped(); });

  proof::RoundedCanon form = proof::rounded_canon(network, domain, monitor);
  const Index exact_kinks = std::ssize(form.kinks);
  if (options.tolerance > form.change.size()) {
    form = merged_within(std::move(form), domain, options.tolerance, monitor);
  }
  mark_lasting_units(form.kinks, form.fates);
  return {.network = std::move(form.network),
          .kinks = std::move(form.kinks),
          .fates = std::move(form.fates),
          .exact_kinks = exact_kinks,
          .change = form.change.constant,
          .change_per_norm = form.change.per_norm};
}

}  // namespace kinkbound
