#include "kinkbound/diff.hpp"

#include <algorithm>
#include <cmath>

#include "base/interrupt.hpp"
#include "base/parallel.hpp"
#include "base/require.hpp"
#include "base/run_monitor.hpp"
#include "model/question.hpp"
#include "proof/diff/cover.hpp"
#include "proof/diff/equal.hpp"
#include "proof/rounding.hpp"
#include "study/diff/largest.hpp"

namespace kinkbound {
namespace {

/// From this width of A - B on, its exact form and first brackets take seconds.
constexpr Index kWideDifference = 20000;

Question comparable_question(const Network& first, const Network& second,
                             const DiffOptions& options) {
  require(options.gap >= 0 && std::isfinite(options.gap), "gap is {}, but must be 0 or more",
          options.gap);
  require(options.time_limit >= 0, "time_limit is {}, but must be 0 or more", options.time_limit);
  validate(second);
  require(
      first.inputs() == second.inputs() && first.outputs() == second.outputs(),
      "the first network maps R^{} to R^{}, and the second R^{} to R^{}: only networks with the "
      "same inputs and outputs can be compared",
      first.inputs(), first.outputs(), second.inputs(), second.outputs());
  return checked_question(first, options.question);
}

Vector nearest_doubles(const std::vector<proof::Enclosure>& values) {
  Vector rounded(std::ssize(values));
  for (Index k = 0; k < rounded.size(); ++k) {
    rounded[k] = round_nearest(values[k].center);
  }
  return rounded;
}

DiffPoint point_with_outputs(const Network& first, const Network& second, const Question& question,
                             const Vector& x, const proof::PointValue& difference) {
  const proof::ExactPoint exact = proof::domain_point(x, question.domain).value();
  return {x, nearest_doubles(proof::enclose_chosen(first, question, exact)),
          nearest_doubles(proof::enclose_chosen(second, question, exact)),
          nearest_doubles(difference.outputs)};
}

Status ending_of(const DiffBounds& bounds, double gap, bool interrupted, bool late) {
  if (bounds.upper <= bounds.lower * (1 + gap)) {
    return Status::closed;
  }
  if (interrupted) {
    return Status::interrupted;
  }
  return late ? Status::time_limit : Status::stalled;
}

/// Units that nearly cancel can keep the gap open however long `certify` branches. So it gets
/// growing slices of time, for as long as each narrows the gap.
void narrow_lipschitz(const Network& network, const DiffOptions& options, RunMonitor& monitor,
                      study::PointSearch& search, DiffBounds& bounds) {
  constexpr double kFirstSlice = 0.1;
  constexpr double kGrowth = 3;
  constexpr double kLeastGain = 0.1;
  const auto remaining = [&] { return std::max(options.time_limit - monitor.seconds(), 0.0); };
  CertifyOptions slice;
  slice.question = options.question;
  slice.gap = options.gap;
  slice.seed = options.seed;
  slice.quick = true;
  slice.run = options.run;
  slice.run.stop = [&] { return monitor.stopped() || remaining() == 0; };
  for (bool gaining = true; gaining && bounds.status == Status::stalled; slice.quick = false) {
    const double before = bounds.upper - bounds.lower;
    const CertifyResult result = certify(network, slice);
    bounds.lower = std::max(bounds.lower, result.bracket.lower());
    bounds.upper = std::min(bounds.upper, result.bracket.upper());
    bounds.status = ending_of(bounds, options.gap, monitor.stopped(), remaining() == 0);
    gaining = slice.quick || (result.status == Status::time_limit &&
                              bounds.upper - bounds.lower < (1 - kLeastGain) * before);
    slice.time_limit = std::max(kFirstSlice, kGrowth * result.seconds);
    search.offer(result.bracket.witness().x);
    search.offer(result.bracket.witness().y);
  }
}

/// The first bracket of a wide network is given up when time runs out, for a crude one.
DiffBounds bound_lipschitz_in_time(const Network& network, const Question& question,
                                   const DiffOptions& options, RunMonitor& monitor,
                                   study::PointSearch& search) {
  const auto late = [&] { return monitor.stopped() || monitor.seconds() >= options.time_limit; };
  DiffBounds bounds{0, proof::kUnproved, Status::stalled};
  if (network.width() < kWideDifference) {
    narrow_lipschitz(network, options, monitor, search, bounds);
    return bounds;
  }
  try {
    const Interruptible scope(late);
    if (!late()) {
      narrow_lipschitz(network, options, monitor, search, bounds);
    }
  } catch (const Interrupted&) {
    // The bounds so far hold.
  }
  throw_if_stopped(monitor);  // the exact values that an answer needs would take too long
  bounds.upper = std::min(bounds.upper, proof::slope_by_units(network, question));
  bounds.status = ending_of(bounds, options.gap, monitor.stopped(), late());
  return bounds;
}

}  // namespace

DiffResult diff(const Network& first, const Network& second, const DiffOptions& options) {
  const Question question = comparable_question(first, second, options);
  const ThreadBudget budget(options.run.threads);
  RunMonitor monitor(options.run);
  const Interruptible scope([&] { return monitor.stopped(); });
  const study::Difference difference = study::difference_of(first, second, monitor);
  const Network& network = difference.network;
  const bool wide = network.width() >= kWideDifference;

  // The rest of the time is kept for the Lipschitz constant.
  const double deadline = 0.6 * options.time_limit;
  const std::function<bool()> stop = [&] {
    monitor.report(
        [&] { return fmt::format("the largest difference, {:.1f} s", monitor.seconds()); });
    if (wide) {
      throw_if_stopped(monitor);
    }
    return monitor.stopped() || monitor.seconds() >= deadline;
  };
  study::PointSearch search(network, question, stop, options.seed);
  // A point where the networks differ settles the verdict, and costs far less than the exact form.
  if (wide) {
    search.offer(search.cell().center);
  }
  const KinkForm form = search.point() ? KinkForm() : kink_form(network, question);

  DiffResult result;
  result.verdict = network.width() == 0 ? DiffVerdict::equal : DiffVerdict::different;
  if (network.width() > 0 && !search.point()) {
    result.verdict = proof::decide_zero(network, question, form);
  }
  if (question.domain.kind() != Domain::Kind::all) {
    result.largest.emplace();
  }
  if (result.verdict == DiffVerdict::equal) {
    result.seconds = monitor.seconds();
    return result;
  }

  if (!wide || !search.point() || !stop()) {
    search.explore();
  }
  if (!search.point()) {
    search.visit_kinks(form);
  }
  if (result.largest) {
    result.largest->upper =
        wide && stop() ? proof::kUnproved
                       : study::bound_largest(difference, question, options.gap, search, stop);
  }
  const bool late = monitor.seconds() >= deadline;
  result.lipschitz = bound_lipschitz_in_time(network, question, options, monitor, search);
  if (result.largest) {
    DiffBounds& largest = *result.largest;
    largest.lower = search.value().size.low;
    largest.upper = std::fmin(
        largest.upper,
        proof::bound_from_center(network, question, search.cell(), result.lipschitz.upper));
    largest.status = ending_of(largest, options.gap, monitor.stopped(), late);
  }
  if (const std::optional<Vector>& x = search.point()) {
    result.verdict = DiffVerdict::different;
    result.point = point_with_outputs(first, second, question, *x, search.value());
  }
  result.seconds = monitor.seconds();
  return result;
}

}  // namespace kinkbound
