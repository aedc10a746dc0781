#include "analysis/audit/radii.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "analysis/audit/attack.hpp"
#include "base/number.hpp"
#include "base/require.hpp"
#include "model/question.hpp"

namespace kinkbound::auditing {
namespace {

using Miss = ClassifiedRows::Miss;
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
      leads_(subject.graph, neighbourhood_),
      rows_{subject,
            neighbourhood_,
            share,
            {subject.data.inputs, subject.outputs, subject.targets.row_classes, question_.domain}},
      branching_(rows_),
      constants_(subject, question_, rows_.radii),
      grid_(subject.options.radii) {
  std::ranges::sort(grid_);
  grid_.erase(std::unique(grid_.begin(), grid_.end()), grid_.end());
  for (Index row = 0; row < subject.data.size(); ++row) {
    const bool correct = is_correct(subject.outputs.value, row, subject.targets.row_classes[row]);
    rows_.distances.push_back(correct ? HUGE_VAL : 0);
    attack_rounds_.push_back(correct ? -1 : 0);
  }
}

Index RadiusSearch::batch_rows() const {
  return std::clamp<Index>(kBatchValues / leads_.problem.first_value.back(), 1, kMostBatchRows);
}

bool RadiusSearch::try_linear_bounds(const std::vector<RowRadius>& wanted, LeadEffort effort,
                                     std::vector<Miss>& misses, const Stage& stage) {
  const Index size = batch_rows();
  leads_.problem.stop = [stage] { return stage.over(); };
  std::vector<std::optional<proof::LeadBounds>> bounds(ThreadBudget::current());
  return stage.share_out((std::ssize(wanted) + size - 1) / size, [&](Index batch, Index worker) {
    proof::LeadBounds& own = bounds[worker] ? *bounds[worker] : bounds[worker].emplace(leads_);
    for (const auto [row, radius] : batch_of(wanted, batch, size)) {
      const double bound = rows_.radii.add_linear_bounds(own, {row, radius}, effort);
      if (rows_.radii.radius(row) < radius && !stage.over()) {
        misses[row] = {radius, bound};
      }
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
  std::vector<Miss> plain_misses(subject_.data.size());
  for (const double radius : grid_) {
    const auto open = [&](Index row) {
      return rows_.misses[row].radius == 0 && rows_.is_open(row, radius) ? radius : 0;
    };
    const double start = subject_.monitor.seconds();
    try_linear_bounds(rows_.wanted(open), LeadEffort::plain, plain_misses, stage);
    first_pass_seconds_ += subject_.monitor.seconds() - start;
    first_pass_rows_.push_back(std::ssize(
        rows_.wanted([&](Index row) { return rows_.radii.radius(row) >= radius ? radius : 0; })));
    try_linear_bounds(rows_.wanted(open), LeadEffort::tuned, rows_.misses, stage);
  }
}

bool RadiusSearch::attack(Index round, double radius, const Stage& stage) {
  const AttackEffort effort = round == 0 ? AttackEffort::brief : AttackEffort::full;
  const Index size =
      std::max(batch_rows(), subject_.graph.units() < kMostBatchedUnits ? kLeastAttackBatch : 1);
  std::vector<RowLead> leads;
  for (const auto [row, distance] :
       rows_.wanted([&](Index each) { return rows_.distances[each]; })) {
    const Index own = subject_.targets.row_classes[row];
    const Index rival =
        ranked_rival(subject_.outputs.value, row, own, std::max<Index>(round - 1, 0));
    if (attack_rounds_[row] < round && distance > radius &&
        rows_.radii.radius_against(row, rival) < distance) {
      leads.push_back({row, rows_.radii.lead(row, rival)});
    }
  }
  return stage.share_out((std::ssize(leads) + size - 1) / size, [&](Index batch, Index /*worker*/) {
    const auto part = batch_of(leads, batch, size);
    const Vector found = attack_distances(subject_.graph, neighbourhood_, subject_.data.inputs,
                                          part, effort, [&] { return stage.over(); });
    const bool finished = !stage.over();
    for (Index k = 0; k < found.size(); ++k) {
      const Index row = part[k].row;
      rows_.distances[row] = std::min(rows_.distances[row], found[k]);
      attack_rounds_[row] = finished ? round : attack_rounds_[row];
    }
  });
}

bool RadiusSearch::attack_in_full(double radius, const Stage& stage) {
  for (Index round = 1; round <= std::min(kMostRivals, rows_.radii.class_count() - 1); ++round) {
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
  std::vector<Miss> misses(subject_.data.size());
  std::ranges::transform(rows_.distances, misses.begin(), [](double found) { return Miss{found}; });
  for (int step = 0; step < kMostBisections; ++step) {
    const auto tries = rows_.wanted(
        [&](Index row) { return between(rows_.radii.radius(row), misses[row].radius); });
    if (tries.empty() || !try_linear_bounds(tries, LeadEffort::tuned, misses, stage)) {
      return tries.empty();
    }
  }
  return true;
}

// A radius can be proved although a smaller one fails, so every one is tried that is still open.
bool RadiusSearch::try_grid(const Stage& stage) {
  return std::ranges::all_of(grid_, [&](double radius) {
    const auto open = [&](Index row) {
      return rows_.misses[row].radius < radius && rows_.is_open(row, radius) ? radius : 0;
    };
    return try_linear_bounds(rows_.wanted(open), LeadEffort::tuned, rows_.misses, stage);
  });
}

// Multiples of 1, 2 or 5 times a power of ten, up to a radius that few rows reach.
std::vector<double> RadiusSearch::round_radii() const {
  constexpr double kMostRadii = 7;
  std::vector<RowRadius> proved = rows_.wanted([&](Index row) { return rows_.radii.radius(row); });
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
    return rows_.misses[row].radius == 0 && rows_.is_open(row, grid_[0]) ? grid_[0] : 0;
  };
  if (listed && rows_.wanted(untried).empty()) {
    branching_.run(grid_, Stage(subject_, "branching: row", kFirstBranchingShare));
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
  branching_.run(grid_, Stage(subject_, "branching: row", kLastBranchingShare));
  return whole;
}

// For each row: its radius, its attack's distance, and that attack's last round.
std::string RadiusSearch::findings(bool whole) const {
  std::vector<double> numbers{whole ? 1.0 : 0.0, constants_.is_randomised() ? 1.0 : 0.0};
  for (Index row = rows_.share.part; row < subject_.data.size(); row += rows_.share.parts) {
    numbers.insert(numbers.end(), {rows_.radii.radius(row), rows_.distances[row],
                                   static_cast<double>(attack_rounds_[row])});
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
      for (Index other = 0; other < rows_.radii.class_count(); ++other) {
        rows_.radii.add_lead(row, other, numbers[place], -1);
      }
      rows_.distances[row] = numbers[place + 1];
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
    radii[row] = rows_.radii.radius(row);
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
          .attack_distances = rows_.distances,
          .first_pass_rows = first_pass_rows_,
          .first_pass_seconds = first_pass_seconds_,
          .not_attacked = std::move(not_attacked),
          .randomised = adopted_randomised_ || constants_.is_randomised()};
}

}  // namespace kinkbound::auditing
