#include "analysis/audit/radii.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "analysis/audit/attack.hpp"
#include "base/number.hpp"
#include "base/require.hpp"
#include "base/spread_order.hpp"
#include "certify/values/search.hpp"
#include "model/question.hpp"

namespace kinkbound::auditing {
namespace {

using proof::LeadEffort;
using proof::RowRadius;

/// The shares of the time that is left which the stages may take, in their order. In the 2-norm,
/// constants on the whole domain do most of the work on large data, so they must not starve.
constexpr double kFirstAttackShare = 0.9;
constexpr double kSecondAttackShare = 0.1;
constexpr double kFirstPassShare = 0.7;
constexpr double kFirstPassShareL2 = 0.2;
constexpr double kConstantsShare = 0.3;
constexpr double kConstantsShareL2 = 0.8;
constexpr double kListedShare = 0.8;
constexpr double kAttackShare = 0.3;
constexpr double kGridShare = 0.6;
constexpr double kBisectionShare = 0.8;
constexpr double kFirstBranchingShare = 0.7;
constexpr double kLastBranchingShare = 0.8;

constexpr Index kBatchValues = Index{1} << 14;
constexpr Index kMostBatchRows = 64;
constexpr int kMostBisections = 14;
/// Bisection ends once a radius is within this factor of one that failed.
constexpr double kCloseEnough = 1.01;
/// An attack aims at this many classes in turn, by rising margin.
constexpr Index kMostRivals = 4;
/// It takes at least this many rows at once, unless the network is too large for that.
constexpr Index kLeastAttackBatch = 8;
constexpr Index kMostBatchedUnits = Index{1} << 19;
constexpr int kHopelessLevel = 100;

Question radius_question(const Subject& subject, const Domain& domain) {
  Question question;
  question.domain = domain;
  question.norm = subject.options.norm;
  question.input_scale = subject.options.input_scale;
  question.inputs = subject.options.inputs;
  return checked_question(subject.graph.inputs(), subject.graph.outputs(), question);
}

bool is_correct(const Matrix& outputs, Index row, Index own) {
  return outputs.cols() == 1 ? (own == 1 ? 1 : -1) * outputs(row, 0) > 0
                             : (outputs.row(row).array() >= outputs(row, own)).count() == 1;
}

/// The class with the highest output but `rank`, after the row's own.
Index ranked_rival(const Matrix& outputs, Index row, Index own, Index rank) {
  if (outputs.cols() == 1) {
    return 1 - own;
  }
  std::vector<Index> order(outputs.cols());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::nth_element(order, order.begin() + rank + 1, std::greater(),
                           [&](Index other) { return std::pair(outputs(row, other), other); });
  return order[rank + 1];
}

template <typename T>
std::span<const T> batch_of(const std::vector<T>& all, Index batch, Index size) {
  return std::span(all).subspan(batch * size, std::min(size, std::ssize(all) - batch * size));
}

}  // namespace

RadiusSearch::RadiusSearch(const Subject& subject, const Domain& domain, RowShare share)
    : subject_(subject),
      question_(radius_question(subject, domain)),
      neighbourhood_(question_, subject.graph.inputs()),
      share_(share),
      leads_(subject.graph, neighbourhood_),
      radii_(subject.data.inputs, subject.outputs, subject.targets.row_classes, question_.domain),
      constants_(subject, question_, radii_),
      grid_(subject.options.radii),
      grid_failures_(subject.data.size()),
      levels_(subject.data.size()) {
  std::ranges::sort(grid_);
  grid_.erase(std::unique(grid_.begin(), grid_.end()), grid_.end());
  for (Index row = 0; row < subject.data.size(); ++row) {
    const bool correct = is_correct(subject.outputs.value, row, subject.targets.row_classes[row]);
    attacks_.push_back(correct ? HUGE_VAL : 0);
    attack_rounds_.push_back(correct ? -1 : 0);
  }
}

template <typename Next>
std::vector<RowRadius> RadiusSearch::wanted(const Next& next) const {
  // Rows are often sorted by class, so a stage that is cut short should not take the first ones.
  std::vector<RowRadius> all;
  for (const Index row : spread_order(subject_.data.size())) {
    const bool own = row % share_.parts == share_.part && radii_.is_ahead(row);
    if (const double radius = own ? next(row) : 0; radius > 0) {
      all.push_back({row, radius});
    }
  }
  return all;
}

Index RadiusSearch::batch_rows() const {
  return std::clamp<Index>(kBatchValues / leads_.problem.first_value.back(), 1, kMostBatchRows);
}

bool RadiusSearch::try_linear_bounds(const std::vector<RowRadius>& wanted, LeadEffort effort,
                                     std::vector<double>& failures, const Stage& stage) {
  const Index size = batch_rows();
  leads_.problem.stop = [stage] { return stage.over(); };
  std::vector<std::optional<proof::LeadBounds>> bounds(ThreadBudget::current());
  return stage.share_out((std::ssize(wanted) + size - 1) / size, [&](Index batch, Index worker) {
    proof::LeadBounds& own = bounds[worker] ? *bounds[worker] : bounds[worker].emplace(leads_);
    for (const auto [row, radius] : batch_of(wanted, batch, size)) {
      radii_.add_linear_bounds(own, {row, radius}, effort);
      failures[row] = radii_.radius(row) < radius && !stage.over() ? radius : failures[row];
    }
  });
}

// Each radius is done with before the next begins, so listing larger ones takes nothing from it.
void RadiusSearch::begin() {
  attack(0, 0, Stage(subject_, "attack: batch", kFirstAttackShare));
  if (!grid_.empty()) {
    attack_in_full(grid_[0], Stage(subject_, "attack: batch", kSecondAttackShare));
  }
  const Stage stage(subject_, "listed radii: batch",
                    question_.norm == Norm::l2 ? kFirstPassShareL2 : kFirstPassShare);
  std::vector<double> plain_failures(subject_.data.size());
  for (const double radius : grid_) {
    const auto open = [&](Index row) {
      const bool hopeful = grid_failures_[row] == 0 && radius < attacks_[row];
      return hopeful && radii_.radius(row) < radius ? radius : 0;
    };
    const double start = subject_.monitor.seconds();
    try_linear_bounds(wanted(open), LeadEffort::plain, plain_failures, stage);
    first_pass_seconds_ += subject_.monitor.seconds() - start;
    first_pass_rows_.push_back(
        std::ssize(wanted([&](Index row) { return radii_.radius(row) >= radius ? radius : 0; })));
    try_linear_bounds(wanted(open), LeadEffort::tuned_leads, grid_failures_, stage);
  }
}

bool RadiusSearch::attack(Index round, double radius, const Stage& stage) {
  const AttackEffort effort = round == 0 ? AttackEffort::brief : AttackEffort::full;
  const Index size =
      std::max(batch_rows(), subject_.graph.units() < kMostBatchedUnits ? kLeastAttackBatch : 1);
  std::vector<RowLead> leads;
  for (const auto [row, distance] : wanted([&](Index each) { return attacks_[each]; })) {
    const Index own = subject_.targets.row_classes[row];
    const Index rival =
        ranked_rival(subject_.outputs.value, row, own, std::max<Index>(round - 1, 0));
    if (attack_rounds_[row] < round && distance > radius &&
        radii_.radius_against(row, rival) < distance) {
      leads.push_back({row, radii_.lead(row, rival)});
    }
  }
  return stage.share_out((std::ssize(leads) + size - 1) / size, [&](Index batch, Index /*worker*/) {
    const auto part = batch_of(leads, batch, size);
    const Vector found = attack_distances(subject_.graph, neighbourhood_, subject_.data.inputs,
                                          part, effort, [&] { return stage.over(); });
    const bool finished = !stage.over();
    for (Index k = 0; k < found.size(); ++k) {
      const Index row = part[k].row;
      attacks_[row] = std::min(attacks_[row], found[k]);
      attack_rounds_[row] = finished ? round : attack_rounds_[row];
    }
  });
}

bool RadiusSearch::attack_in_full(double radius, const Stage& stage) {
  for (Index round = 1; round <= std::min(kMostRivals, radii_.class_count() - 1); ++round) {
    if (!attack(round, radius, stage)) {
      return false;
    }
  }
  return true;
}

// All rows take each step of the bisection together.
bool RadiusSearch::find_largest_radii(const Stage& stage) {
  const auto between = [](double proved, double failed) {
    if (!(failed > kCloseEnough * proved)) {
      return 0.0;
    }
    if (std::isinf(failed)) {
      return proved < 1e100 ? 2 * proved : 0;
    }
    return std::max(std::sqrt(proved) * std::sqrt(failed), failed / 4);
  };
  std::vector<double> failures = attacks_;
  for (int step = 0; step < kMostBisections; ++step) {
    const auto tries =
        wanted([&](Index row) { return between(radii_.radius(row), failures[row]); });
    if (tries.empty() || !try_linear_bounds(tries, LeadEffort::tuned_leads, failures, stage)) {
      return tries.empty();
    }
  }
  return true;
}

// A radius can be proved although a smaller one fails, so every one is tried that is still open.
bool RadiusSearch::try_grid(const Stage& stage) {
  return std::ranges::all_of(grid_, [&](double radius) {
    const auto open = [&](Index row) {
      const bool untried = grid_failures_[row] < radius && radius < attacks_[row];
      return untried && radii_.radius(row) < radius ? radius : 0;
    };
    return try_linear_bounds(wanted(open), LeadEffort::tuned_leads, grid_failures_, stage);
  });
}

bool RadiusSearch::search_row(RowRadius wanted, int level, const Stage& stage) {
  const auto [row, radius] = wanted;
  std::vector<proof::OutputGap> leads;
  std::vector<Index> goals;
  const std::vector<Index> rivals = radii_.open_rivals(wanted);
  for (const Index other : rivals) {
    goals.push_back(2 * std::ssize(leads));
    leads.push_back(radii_.lead(row, other));
  }
  std::optional<proof::ValueRegion> region;
  try {
    region.emplace(neighbourhood_, &subject_.data.inputs(row, 0), radius);
  } catch (const InputError&) {
    return false;  // The neighbourhood is too large or too small to be a domain.
  }
  const ValueTarget target = [&](const Vector& found) {
    Vector bounds = Vector::Constant(found.size(), HUGE_VAL);
    if (Vector(found(goals)).maxCoeff() <= 0) {
      bounds(goals).setConstant(-proof::kUnderflow);
    }
    return bounds;
  };
  const std::function<bool()> stop = [&] { return stage.over(); };
  const proof::ValueGraph graph(proof::gaps_graph(subject_.graph, leads), region->is_round());
  ValueSearch search(graph, *region, target, false, stop);
  search.begin(goals, level == 1, 1, Random(subject_.options.seed + level, row));
  ValueSearch::Effort effort = ValueSearch::effort_at(level);
  effort.all_or_nothing = true;
  const Status status = search.narrow(effort, stop);
  for (const Index goal : goals) {
    radii_.add_lead(row, rivals[goal / 2], radius, search.upper(goal));
    if (search.found(goal) > 0) {
      attacks_[row] = std::min(
          attacks_[row], attack_distance_from(subject_.graph, neighbourhood_, subject_.data.inputs,
                                              {row, leads[goal / 2]}, search.input(goal)));
    }
  }
  return status == Status::quick || status == Status::time_limit;
}

// Each row is searched at the least radius of the grid that is still open. The rows that have had
// the least effort go first.
bool RadiusSearch::branch_on_grid(const Stage& stage) {
  const auto next = [&](Index row) {
    const auto above = std::ranges::upper_bound(grid_, radii_.radius(row));
    const double radius = above != grid_.end() && *above < attacks_[row] ? *above : 0;
    if (levels_[row].first != radius) {
      levels_[row] = {radius, 1};
    }
    return levels_[row].second < kHopelessLevel ? radius : 0;
  };
  for (std::vector<RowRadius> tries = wanted(next); !tries.empty(); tries = wanted(next)) {
    const auto level_of = [&](RowRadius one) { return levels_[one.row].second; };
    const int level = level_of(std::ranges::min(tries, {}, level_of));
    std::erase_if(tries, [&](RowRadius one) { return level_of(one) > level; });
    std::ranges::stable_sort(tries, {}, &RowRadius::radius);
    const bool whole = stage.share_out(std::ssize(tries), [&](Index k, Index /*worker*/) {
      const bool hopeful = search_row(tries[k], level, stage);
      if (!stage.over()) {
        levels_[tries[k].row].second = hopeful ? level + 1 : kHopelessLevel;
      }
    });
    if (!whole) {
      return false;
    }
  }
  return true;
}

// Multiples of 1, 2 or 5 times a power of ten, up to a radius that few rows reach.
std::vector<double> RadiusSearch::round_radii() const {
  constexpr double kMostRadii = 7;
  std::vector<RowRadius> proved = wanted([&](Index row) { return radii_.radius(row); });
  if (proved.empty()) {
    return {};
  }
  std::ranges::sort(proved, {}, &RowRadius::radius);
  const double last = std::clamp(proved[(proved.size() - 1) * 19 / 20].radius, 1e-200, 1e200);
  const auto exponent = static_cast<int>(std::floor(std::log10(last / kMostRadii)));
  int step = 10;
  for (const int multiple : {5, 2, 1}) {
    step = multiple * std::pow(10, exponent) * kMostRadii >= last ? multiple : step;
  }
  std::vector<double> grid;
  for (int k = 1; grid.empty() || grid.back() < last; ++k) {
    grid.push_back(parse_number(fmt::format("{}e{}", k * step, exponent)).value_or(0));
  }
  return grid;
}

bool RadiusSearch::search_rows(bool listed) {
  // On large data the constants must not starve, so branching waits unless all rows have been
  // tried.
  const auto untried = [&](Index row) {
    const bool open = listed && radii_.radius(row) < grid_[0] && grid_[0] < attacks_[row];
    return open && grid_failures_[row] == 0 ? grid_[0] : 0;
  };
  if (listed && wanted(untried).empty()) {
    branch_on_grid(Stage(subject_, "branching: row", kFirstBranchingShare));
  }
  constants_.bound_limiting(
      Stage(subject_, "radii: bounding margin",
            question_.norm == Norm::l2 ? kConstantsShareL2 : kConstantsShare));
  try_grid(Stage(subject_, "listed radii: batch", kListedShare));
  bool whole = attack_in_full(0, Stage(subject_, "attack: batch", kAttackShare));
  whole &= try_grid(Stage(subject_, "listed radii: batch", kGridShare));
  whole &= find_largest_radii(Stage(subject_, "radii: batch", kBisectionShare));
  if (!listed) {
    grid_ = round_radii();
    whole &= try_grid(Stage(subject_, "radii: batch", kGridShare));
  }
  branch_on_grid(Stage(subject_, "branching: row", kLastBranchingShare));
  return whole;
}

// For each row: its radius, its attack's distance, and that attack's last round.
std::string RadiusSearch::findings(bool whole) const {
  std::vector<double> numbers{whole ? 1.0 : 0.0, constants_.is_randomised() ? 1.0 : 0.0};
  for (Index row = share_.part; row < subject_.data.size(); row += share_.parts) {
    numbers.insert(numbers.end(),
                   {radii_.radius(row), attacks_[row], static_cast<double>(attack_rounds_[row])});
  }
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(double)};
}

void RadiusSearch::adopt(std::span<const std::string> shares) {
  bool whole = true;
  const Index parts = std::ssize(shares);
  for (Index part = 0; part < parts; ++part) {
    std::vector<double> numbers(2 + 3 * ((subject_.data.size() - part + parts - 1) / parts));
    require(shares[part].size() == numbers.size() * sizeof(double),
            "a worker has answered for other rows");
    shares[part].copy(reinterpret_cast<char*>(numbers.data()), shares[part].size());
    whole = whole && numbers[0] > 0;
    adopted_randomised_ = adopted_randomised_ || numbers[1] > 0;
    for (Index row = part, place = 2; row < subject_.data.size(); row += parts, place += 3) {
      for (Index other = 0; other < radii_.class_count(); ++other) {
        radii_.add_lead(row, other, numbers[place], -1);
      }
      attacks_[row] = numbers[place + 1];
      attack_rounds_[row] = static_cast<Index>(numbers[place + 2]);
    }
  }
  adopted_ = whole;
}

ClassifierAudit RadiusSearch::finish(std::optional<double> known) {
  constants_.bound_together(known);
  bool whole = adopted_ ? *adopted_ : search_rows(!grid_.empty());
  if (adopted_ && grid_.empty()) {
    grid_ = round_radii();
    whole &= try_grid(Stage(subject_, "radii: batch", kGridShare));
  }
  const Stage rest(subject_, "radii: bounding margin", 1);
  whole &= constants_.bound_limiting(rest);
  constants_.narrow();
  constants_.bound_limiting(rest);

  std::vector<double> radii(subject_.data.size());
  for (Index row = 0; row < subject_.data.size(); ++row) {
    radii[row] = radii_.radius(row);
  }
  Index correct = 0;
  std::vector<Index> not_attacked;
  for (Index row = 0; row < subject_.data.size(); ++row) {
    if (attack_rounds_[row] < 0) {
      not_attacked.push_back(row);
    }
    correct += is_correct(subject_.outputs.value, row, subject_.targets.row_classes[row]) ? 1 : 0;
  }
  return {.classes = subject_.targets.classes,
          .row_classes = subject_.targets.row_classes,
          .correct = correct,
          .norm = question_.norm,
          .domain = question_.domain,
          .radii = std::move(radii),
          .margins_bounded = subject_.graph.outputs() > 1 ? constants_.bounded() : 0,
          .cut_short = !whole,
          .input_scale = subject_.options.input_scale,
          .inputs = subject_.options.inputs,
          .grid = grid_,
          .attack_distances = attacks_,
          .first_pass_rows = first_pass_rows_,
          .first_pass_seconds = first_pass_seconds_,
          .not_attacked = std::move(not_attacked),
          .randomised = adopted_randomised_ || constants_.is_randomised()};
}

}  // namespace kinkbound::auditing
