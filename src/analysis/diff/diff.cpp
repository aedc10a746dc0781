#include "kinkbound/diff.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/diff/largest.hpp"
#include "analysis/diff/network.hpp"
#include "analysis/diff/search.hpp"
#include "analysis/verdicts.hpp"
#include "base/interrupt.hpp"
#include "base/parallel.hpp"
#include "base/require.hpp"
#include "base/run_monitor.hpp"
#include "model/question.hpp"
#include "proof/arithmetic/rounding.hpp"
#include "proof/diff/equal.hpp"

namespace kinkbound {
namespace {

/// From this width of A - B on, its exact form and first brackets take seconds.
constexpr Index kWideDifference = 20000;

/// The share of the time that the largest difference may take. The rest is kept for the Lipschitz
/// constant.
constexpr double kLargestShare = 0.75;

Question comparable_question(const Graph& first, const Graph& second, const DiffOptions& options) {
  require(options.gap >= 0 && std::isfinite(options.gap), "gap is {}, but must be 0 or more",
          options.gap);
  require(options.time_limit >= 0, "time_limit is {}, but must be 0 or more", options.time_limit);
  require(options.at_most.value_or(0) >= 0, "at_most is {}, but must be 0 or more",
          options.at_most.value_or(0));
  require(
      first.inputs() == second.inputs() && first.outputs() == second.outputs(),
      "the first network maps R^{} to R^{}, and the second R^{} to R^{}: only networks with the "
      "same inputs and outputs can be compared",
      first.inputs(), first.outputs(), second.inputs(), second.outputs());
  Question question = checked_question(first.inputs(), first.outputs(), options.question);
  require(is_plain(question), "diff takes no scales, no second norm and no choice of inputs");
  const bool bounded = question.domain.kind() != Domain::Kind::all;
  require(!bounded || !options.around, "give either `domain` or `states`, not both");
  require(bounded || options.around || !(options.at_most || options.certificate),
          "`at_most` and `certificate` are about the largest difference, which needs a bounded "
          "`domain` or `states`");
  if (options.around) {
    analysis::validate(*options.around, first.inputs());
  }
  return question;
}

double deadline_of_largest(const DiffOptions& options) {
  return (options.around || options.at_most ? 1 : kLargestShare) * options.time_limit;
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
template <typename Model, typename Offer>
void narrow_lipschitz(const Model& network, const DiffOptions& options, RunMonitor& monitor,
                      const Offer& offer, DiffBounds& bounds) {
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
    if (result.bracket.upper() < bounds.upper) {
      bounds.upper = result.bracket.upper();
      bounds.randomised = result.bracket.randomised();
    }
    bounds.status = ending_of(bounds, options.gap, monitor.stopped(), remaining() == 0);
    const bool narrower = bounds.upper - bounds.lower < (1 - kLeastGain) * before;
    gaining =
        !options.at_most && (slice.quick || (result.status == Status::time_limit && narrower));
    slice.time_limit = std::max(kFirstSlice, kGrowth * result.seconds);
    offer(result.bracket.witness().x);
    offer(result.bracket.witness().y);
  }
}

/// The first bracket of a wide network is given up when time runs out, for a crude one.
DiffBounds bound_lipschitz_in_time(const Network& network, const Question& question,
                                   const DiffOptions& options, RunMonitor& monitor,
                                   analysis::PointSearch& search) {
  const auto late = [&] { return monitor.stopped() || monitor.seconds() >= options.time_limit; };
  const auto offer = [&](const Vector& x) { search.offer(x); };
  DiffBounds bounds{0, proof::kUnproved, Status::stalled};
  const bool wide = network.width() >= kWideDifference;
  try {
    const Interruptible scope([&] { return wide ? late() : monitor.stopped(); });
    if (!wide || !late()) {
      narrow_lipschitz(network, options, monitor, offer, bounds);
    }
    if (!wide) {
      return bounds;
    }
  } catch (const Interrupted&) {
    // The bounds so far hold.
  }
  throw_if_stopped(monitor);  // the exact values that an answer needs would take too long
  bounds.upper = std::min(bounds.upper, proof::slope_by_units(network, question));
  bounds.status = ending_of(bounds, options.gap, monitor.stopped(), late());
  return bounds;
}

/// With one hidden layer, equality is decided exactly, and points are evaluated without rounding.
DiffResult diff_two_layers(const Graph& first_graph, const Graph& second_graph,
                           const Question& question, const DiffOptions& options,
                           RunMonitor& monitor) {
  const Network& first = *first_graph.two_layer();
  const Network& second = *second_graph.two_layer();
  const Interruptible scope([&] { return monitor.stopped(); });
  const Network network = analysis::difference_of(first, second, monitor);
  const bool wide = network.width() >= kWideDifference;

  const double deadline = deadline_of_largest(options);
  const std::function<bool()> stop = [&] {
    monitor.report(
        [&] { return fmt::format("the largest difference, {:.1f} s", monitor.seconds()); });
    if (wide) {
      throw_if_stopped(monitor);
    }
    return monitor.stopped() || monitor.seconds() >= deadline;
  };
  analysis::PointSearch search(network, question, stop, options.seed);
  // A point where the networks differ settles the verdict, and costs far less than the exact form.
  if (wide) {
    search.offer(search.center());
  }
  const KinkForm form = search.point() ? KinkForm() : kink_form(network, question);

  DiffResult result;
  result.verdict = network.width() == 0 ? DiffVerdict::equal : DiffVerdict::different;
  if (network.width() > 0 && !search.point()) {
    result.verdict = proof::decide_zero(network, question, form);
  }
  if (result.verdict == DiffVerdict::equal) {
    return result;
  }

  if (!wide || !search.point() || !stop()) {
    search.explore();
  }
  if (!search.point()) {
    search.visit_kinks(form);
  }
  if (question.domain.kind() != Domain::Kind::all) {
    analysis::LargestDifference largest(first_graph, second_graph, question, options, monitor);
    largest.search(search.point(), deadline, result);
    search.offer(largest.best_point());
  }
  const bool late = monitor.seconds() >= deadline;
  result.lipschitz = bound_lipschitz_in_time(network, question, options, monitor, search);
  if (std::optional<DiffBounds>& largest = result.largest) {
    largest->lower = std::max(largest->lower, search.value().size.low);
    if (!options.certificate) {
      largest->upper = std::fmin(largest->upper,
                                 proof::bound_by_changed_weights(first, second, question.domain));
    }
    if (!options.certificate && !result.lipschitz.randomised) {
      largest->upper = std::fmin(
          largest->upper, proof::bound_from_center(network, question, result.lipschitz.upper));
    }
    largest->status = ending_of(*largest, options.gap, monitor.stopped(), late);
  }
  if (const std::optional<Vector>& x = search.point()) {
    result.verdict = DiffVerdict::different;
    result.point = point_with_outputs(first, second, question, *x, search.value());
  }
  return result;
}

DiffResult diff_graphs(const Graph& first, const Graph& second, const Question& question,
                       const DiffOptions& options, RunMonitor& monitor) {
  DiffResult result;
  if (analysis::have_same_steps(first, second)) {
    result.verdict = DiffVerdict::equal;
    return result;
  }
  // On R^d the search only looks for a point, near the origin.
  const bool bounded = options.around || question.domain.kind() != Domain::Kind::all;
  Question searched = question;
  searched.domain = bounded ? question.domain : Domain::box(-1, 1).in_dimension(first.inputs());
  analysis::LargestDifference largest(first, second, searched, options, monitor);
  largest.search(std::nullopt, bounded ? deadline_of_largest(options) : 0, result);
  if (!bounded) {
    result.largest.reset();
  }
  result.lipschitz = {0, proof::kUnproved, Status::stalled};
  try {
    if (!options.around) {
      DiffOptions all_outputs = options;
      all_outputs.question.output.reset();
      all_outputs.question.margin.reset();
      narrow_lipschitz(
          largest.difference(), all_outputs, monitor, [](const Vector& /*x*/) {}, result.lipschitz);
    }
  } catch (const InputError&) {
    // The difference has no finite constant that can be proved.
  } catch (const Interrupted&) {
    result.lipschitz.status = monitor.stopped() ? Status::interrupted : Status::time_limit;
  }
  result.verdict = result.lipschitz.lower > 0 ? DiffVerdict::different : result.verdict;
  return result;
}

}  // namespace

DiffResult diff(const Graph& first, const Graph& second, const DiffOptions& options) {
  const Question question = comparable_question(first, second, options);
  const ThreadBudget budget(options.run.threads);
  RunMonitor monitor(options.run);
  const bool shallow = first.two_layer() != nullptr && second.two_layer() != nullptr;
  DiffResult result = (shallow && !options.around ? diff_two_layers : diff_graphs)(
      first, second, question, options, monitor);
  if (result.verdict == DiffVerdict::equal) {
    if (options.certificate) {
      analysis::LargestDifference(first, second, question, options, monitor)
          .search(std::nullopt, deadline_of_largest(options), result);
    }
    if (options.around || question.domain.kind() != Domain::Kind::all) {
      result.largest.emplace();
    }
    result.rows_lower = result.rows_upper =
        Vector::Zero(options.around ? options.around->states.rows() : 0);
    result.verdict = DiffVerdict::equal;
  }
  if (std::optional<DiffBounds>& largest = result.largest; largest && options.at_most) {
    result.claim = bounds_verdict(largest->lower, largest->upper, *options.at_most);
    largest->status = status_with(*result.claim, largest->status);
  }
  result.question = question;
  result.around = options.around;
  result.seconds = monitor.seconds();
  return result;
}

}  // namespace kinkbound
