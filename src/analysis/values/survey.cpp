#include "analysis/values/survey.hpp"

#include <numeric>

#include "base/interrupt.hpp"
#include "base/parallel.hpp"
#include "base/require.hpp"
#include "certify/graph/cost.hpp"
#include "proof/witness/fixed_point.hpp"
#include "proof/witness/value_point.hpp"

namespace kinkbound::analysis {
namespace {

/// A search aims this far inside the gap, since what it has found is not yet proved.
constexpr double kGapShare = 0.999;
/// A domain's first climbs take about this many multiplications.
constexpr double kClimbingWork = 2e7;
constexpr Index kMostStarts = 12;
constexpr double kLargestState = 1e49;

bool is_round(const ValueQuestion& asked) {
  return asked.around ? asked.around->norm != Norm::linf
                      : asked.question.domain.kind() != Domain::Kind::box;
}

proof::ValueGraph value_graph(const ValueQuestion& asked, const Graph& first, const Graph* second) {
  if (second != nullptr) {
    return {first, *second, asked.question, asked.pairing, is_round(asked)};
  }
  return {asked.question.margin
              ? proof::gaps_graph(first, proof::chosen_gaps(asked.question, first.outputs()))
              : first,
          is_round(asked)};
}

double size_of(const Vector& attained, Index goal) {
  return std::max({attained[goal], attained[goal ^ 1], 0.0});
}

}  // namespace

void validate(const NoisyStates& around, Index inputs) {
  const auto& [states, noise, norm] = around;
  require(states.cols() == inputs, "each state has {} values, but the network has {} inputs{}",
          states.cols(), inputs, states.cols() > inputs ? ": leave out the other columns" : "");
  require(states.rows() > 0, "there are no states");
  require(noise.size() == inputs, "`noise` has {} values, but the network has {} inputs",
          noise.size(), inputs);
  require((states.array().abs() <= kLargestState).all(),
          "the states must be finite, and at most 1e49 in size");
  for (const double size : noise) {
    require(size >= 0 && size <= kLargestState, "`noise` holds {}, but each must be from 0 to 1e49",
            size);
  }
  require(!noise.isZero(0), "`noise` is 0 for every input, so nothing can change");
}

Survey::Survey(ValueQuestion asked, const Graph& first, const Graph* second, RunMonitor& monitor)
    : asked_(std::move(asked)),
      monitor_(monitor),
      fingerprints_{proof::fingerprint(first), second != nullptr ? proof::fingerprint(*second) : 0},
      graph_(value_graph(asked_, first, second)),
      encloser_(graph_.judged(), monitor) {
  for (Index output = 0; output < graph_.goals() / 2; ++output) {
    if (graph_.goals() == 2 || asked_.question.output.value_or(output) == output) {
      outputs_.push_back(output);
      goals_.insert(goals_.end(), {2 * output, 2 * output + 1});
    }
  }
  goals_.resize(graph_.is_norm() ? 1 : goals_.size());
  if (const std::optional<NoisyStates>& around = asked_.around) {
    validate(*around, first.inputs());
    neighbourhood_.emplace(Question{.domain = {},
                                    .norm = around->norm,
                                    .output = {},
                                    .margin = {},
                                    .input_scale = around->noise},
                           first.inputs());
    if (asked_.kind == ValueKind::change) {
      origins_ = encloser_.of_table(around->states, monitor);
    }
  } else {
    require(asked_.question.domain.kind() != Domain::Kind::all,
            "values are bounded only on a bounded domain: give `domain`, or `lower` and `upper`");
  }
  lower_.setConstant(asked_.around ? asked_.around->states.rows() : 1, graph_.goals(), -HUGE_VAL);
  upper_ = -lower_;
  best_lower_ = lower_.row(0).transpose();
  best_regions_.resize(graph_.goals());
  best_points_ =
      region(0).input_at(Vector::Zero(first.inputs())).transpose().replicate(graph_.goals(), 1);
}

proof::ValueRegion Survey::region(Index index) const {
  return asked_.around && neighbourhood_
             ? proof::ValueRegion(*neighbourhood_, &asked_.around->states(index, 0), 1)
             : proof::ValueRegion(asked_.question.domain);
}

proof::Interval Survey::origin(Index region, Index goal) const {
  if (asked_.kind != ValueKind::change) {
    return {0, 0};
  }
  const double value = proof::ValueGraph::sign_of(goal) * origins_.value(region, goal / 2);
  const double error = origins_.error(region, goal / 2);
  return {proof::below(value - error), proof::above(value + error)};
}

double Survey::enough(Index goal, const Vector& attained) const {
  if (refuted_ || !std::ranges::binary_search(goals_, goal)) {
    return HUGE_VAL;
  }
  if (const std::optional<Limits>& limits = options_.limits) {
    const auto limit = [&](Index each) { return each % 2 == 0 ? limits->most : -limits->least; };
    const auto passed = [&](Index each) {
      return attained[each] > limit(each) + 1e-12 * std::abs(limit(each));
    };
    return std::ranges::any_of(goals_, passed) ? HUGE_VAL : limit(goal);
  }
  const double gap = kGapShare * options_.gap;
  if (asked_.kind == ValueKind::range) {
    return attained[goal] + gap * (attained[goal] + attained[goal ^ 1]);
  }
  return (1 + gap) * (asked_.kind == ValueKind::change
                          ? size_of(attained, goal)
                          : std::max(greatest_.load(), attained.maxCoeff()));
}

ValueTarget Survey::target(Index region) const {
  Vector origins(graph_.goals());
  for (Index goal = 0; goal < origins.size(); ++goal) {
    origins[goal] = origin(region, goal).low;
  }
  return [this, region, origins](const Vector& found) {
    const Vector attained = (found - origins).cwiseMax(lower_.row(region).transpose());
    Vector bounds(found.size());
    for (Index goal = 0; goal < bounds.size(); ++goal) {
      const double wanted = enough(goal, attained);
      // The sums here and in `take_bounds` are rounded.
      const double room =
          origins[goal] == 0 ? 0 : 1e-15 * (std::abs(wanted) + std::abs(origins[goal]));
      bounds[goal] = upper_(region, goal) <= wanted ? HUGE_VAL : wanted + origins[goal] - room;
    }
    return bounds;
  };
}

bool Survey::is_settled(Index region) const {
  const Vector attained = lower_.row(region).transpose();
  for (Index goal = 0; goal < graph_.goals(); ++goal) {
    if (!(upper_(region, goal) <= enough(goal, attained))) {
      return false;
    }
  }
  return true;
}

// Row g of `points` is for goal g, and is passed over unless it lies in the region.
void Survey::take_points(Index region, const proof::ValueRegion& place, const Matrix& points) {
  std::vector<Index> goals;
  for (Index goal = 0; goal < graph_.goals(); ++goal) {
    if (place.holds(points.row(goal).transpose())) {
      goals.push_back(goal);
    }
  }
  proof::Outputs outputs = encloser_(points(goals, Eigen::all));
  for (Index row = 0; const Index goal : goals) {
    const Vector x = points.row(goal).transpose();
    if (const auto exact =
            place.is_hollow() ? proof::domain_point(x, Domain::sphere()) : std::nullopt) {
      for (Index k = 0; const auto& [change, radius] :
                        proof::enclose_change(graph_.judged(), *exact, proof::ExactPoint(x), 64)) {
        double& error = outputs.error(row, k++);
        error = proof::above(error + round_up(abs(change) + radius));
      }
    }
    double value = graph_.attained(goal, outputs, row++);
    if (asked_.kind == ValueKind::change) {
      value = proof::below(value - origin(region, goal).high);
    }
    if (value > lower_(region, goal)) {
      lower_(region, goal) = value;
      if (!evidence_.empty()) {
        evidence_[region].points.row(goal) = points.row(goal);
      }
      const std::lock_guard lock(best_mutex_);
      if (std::pair(value, -region) > std::pair(best_lower_[goal], -best_regions_[goal])) {
        best_lower_[goal] = value;
        best_regions_[goal] = region;
        best_points_.row(goal) = points.row(goal);
        greatest_ = std::max(greatest_.load(), value);
      }
    }
    if (const std::optional<Limits>& limits = options_.limits;
        limits && std::ranges::binary_search(goals_, goal) &&
        value > (goal % 2 == 0 ? limits->most : -limits->least)) {
      refuted_ = true;
    }
  }
}

void Survey::take_bounds(Index region, const ValueSearch& search) {
  bool used = false;
  for (Index goal = 0; goal < graph_.goals(); ++goal) {
    const double bound = asked_.kind == ValueKind::change
                             ? proof::above(search.upper(goal) - origin(region, goal).low)
                             : search.upper(goal);
    if (bound < upper_(region, goal)) {
      upper_(region, goal) = bound;
      used = true;
      if (!evidence_.empty()) {
        evidence_[region].best[goal] = evidence_[region].proofs.size();
      }
    }
  }
  if (used && !evidence_.empty()) {
    auto& [points, proofs, best] = evidence_[region];
    search.write(proofs.emplace_back());
    for (size_t k = 0; k < proofs.size(); ++k) {
      if (std::ranges::count(best, k) == 0) {
        proofs[k] = std::string();
      }
    }
  }
}

void Survey::take(Index region, const ValueSearch& search) {
  Matrix points = Matrix::Constant(graph_.goals(), best_points_.cols(), NAN);
  for (const Index goal : goals_) {
    if (search.found(goal) - origin(region, goal).low > lower_(region, goal)) {
      points.row(goal) = search.input(goal).transpose();
    }
  }
  take_points(region, search.region(), points);
  take_bounds(region, search);
  nodes_ += search.nodes();
}

bool Survey::is_late() const {
  return monitor_.stopped() || monitor_.seconds() >= options_.time_limit;
}

std::string Survey::progress_of(const ValueSearch& search) const {
  Index open = 0;
  Index widest = goals_[0];
  const auto width = [&](Index goal) { return search.upper(goal) - search.found(goal); };
  for (Index goal = 0; goal < graph_.goals(); ++goal) {
    if (!search.is_settled(goal)) {
      widest = open++ == 0 || width(goal) > width(widest) ? goal : widest;
    }
  }
  return fmt::format("{} of {} ends open, the widest by {:.3g}, {:.1f} s", open, goals_.size(),
                     width(widest), monitor_.seconds());
}

Status Survey::search_domain() {
  if (const std::optional<Vector>& x = options_.known) {
    take_points(0, region(0), x->transpose().replicate(graph_.goals(), 1));
  }
  ValueSearch search(graph_, region(0), target(0), options_.certificate,
                     [this] { return monitor_.stopped(); });
  const double work = pass_work(graph_.joint()) * static_cast<double>(goals_.size()) * 20;
  search.begin(
      goals_, true,
      std::clamp<Index>(std::llround(kClimbingWork / work), options_.quick ? 0 : 1, kMostStarts),
      Random(options_.seed));
  ValueSearch::Effort effort;
  effort.quick = options_.quick;
  effort.climbs = effort.squares = !options_.quick;
  if (!options_.quick) {
    effort.nodes = effort.narrowings = std::numeric_limits<Index>::max();
    effort.narrowing_is_over = [this] { return monitor_.seconds() > options_.time_limit / 2; };
  }
  // Only the calling thread reports, and only it changes the goals' bounds.
  const auto stop = [&] {
    monitor_.report([&] { return progress_of(search); });
    return options_.quick ? monitor_.stopped() : is_late();
  };
  const Status status = search.narrow(effort, stop);
  take(0, search);
  return status;
}

void Survey::report_row(int level) const {
  monitor_.report([&] {
    return fmt::format("{}: row {} of {}, {:.1f} s",
                       level == 0 ? "first bounds" : fmt::format("round {}", level),
                       rows_begun_.load(), rows_in_level_, monitor_.seconds());
  });
}

Status Survey::search_row(Index row, int level) {
  const auto stopped = [this] { return monitor_.stopped(); };
  ValueSearch search(graph_, region(row), target(row), options_.certificate, stopped);
  search.begin(goals_, level == 0, std::min(level, 4), Random(options_.seed + level, row));
  Status status = Status::quick;
  if (options_.quick) {
    status = search.narrow({.quick = true}, stopped);
  } else if (level > 0) {
    // Every row gets its secant slopes before any is split.
    ValueSearch::Effort effort = level == 1 ? ValueSearch::Effort() : ValueSearch::effort_at(level);
    effort.squares = true;
    status = search.narrow(effort, [&] {
      report_row(level);
      return is_late();
    });
  }
  take(row, search);
  return status;
}

Status Survey::search_rows() {
  std::vector<Index> open(regions());
  std::iota(open.begin(), open.end(), 0);
  std::vector<Status> statuses(regions(), Status::quick);
  for (int level = 0; !open.empty() && (level == 0 || !options_.quick); ++level) {
    const auto over = [&] { return level == 0 ? monitor_.stopped() : is_late(); };
    rows_begun_ = 0;
    rows_in_level_ = std::ssize(open);
    parallel_turns(std::ssize(open), over, [&](Index k, Index /*worker*/) {
      ++rows_begun_;
      report_row(level);
      if (level == 0 || !is_settled(open[k])) {
        statuses[open[k]] = search_row(open[k], level);
      }
    });
    if (level == 0) {
      throw_if_stopped(monitor_);
    }
    std::erase_if(open, [&](Index row) {
      statuses[row] = is_settled(row) ? Status::closed : statuses[row];
      return statuses[row] != Status::quick && statuses[row] != Status::time_limit;
    });
    if (level > 0 && over() && !open.empty()) {
      return Status::time_limit;
    }
    const Vector largest = upper_(Eigen::all, goals_).rowwise().maxCoeff();
    std::ranges::stable_sort(open, std::greater(), [&](Index row) { return largest[row]; });
  }
  const auto unclosed =
      std::ranges::find_if(statuses, [](Status each) { return each != Status::closed; });
  return unclosed == statuses.end() ? Status::closed : *unclosed;
}

Status Survey::search(const SurveyOptions& options) {
  require(options.gap >= 0 && std::isfinite(options.gap), "gap is {}, but must be 0 or more",
          options.gap);
  require(options.time_limit >= 0, "time_limit is {}, but must be 0 or more", options.time_limit);
  const Limits limits = options.limits.value_or(Limits{0, 0});
  require(limits.least <= limits.most, "the limits are {} and {}, but the lower must come first",
          limits.least, limits.most);
  options_ = options;
  if (options.certificate) {
    evidence_.assign(regions(), {Matrix::Constant(graph_.goals(), best_points_.cols(), NAN),
                                 {},
                                 std::vector<size_t>(graph_.goals())});
  }
  const Status status = asked_.around ? search_rows() : search_domain();
  if (status == Status::closed) {
    return options.limits ? Status::decided : Status::closed;
  }
  return monitor_.stopped() ? Status::interrupted : status;
}

}  // namespace kinkbound::analysis
