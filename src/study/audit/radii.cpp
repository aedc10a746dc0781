#include "study/audit/radii.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/number.hpp"
#include "model/question.hpp"
#include "study/audit/attack.hpp"

namespace kinkbound::auditing {
namespace {

using proof::RowRadius;

/// The shares of the time that is left which the stages may take, in their order. In the 2-norm,
/// constants on the whole domain do most of the work on large data, so they must not starve.
constexpr double kFirstPassShare = 0.7;
constexpr double kFirstPassShareL2 = 0.2;
constexpr double kConstantsShare = 0.3;
constexpr double kConstantsShareL2 = 0.8;
constexpr double kListedShare = 0.8;
constexpr double kAttackShare = 0.3;
constexpr double kGridShare = 0.6;
constexpr double kBisectionShare = 0.8;
constexpr double kLocalShare = 0.6;

constexpr int kTuningSteps = 6;
constexpr int kMostBisections = 14;
/// Bisection ends once a radius is within this factor of one that failed.
constexpr double kCloseEnough = 1.01;
/// An attack aims at this many classes in turn, by rising margin.
constexpr Index kMostRivals = 4;
/// It takes at least this many rows at once, unless the network is too large for that.
constexpr Index kLeastAttackBatch = 8;
constexpr Index kMostBatchedUnits = Index{1} << 19;
/// Local constants are dear, so they end after this many failures in a row.
constexpr int kMostLocalFailures = 12;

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

RadiusSearch::RadiusSearch(const Subject& subject, const Domain& domain)
    : subject_(subject),
      question_(radius_question(subject, domain)),
      neighbourhood_(question_, subject.graph.inputs()),
      plan_(subject.graph, neighbourhood_),
      radii_(subject.data.inputs, subject.outputs, subject.targets.row_classes, question_.domain),
      constants_(subject, question_, radii_),
      grid_(subject.options.radii) {
  std::ranges::sort(grid_);
  grid_.erase(std::unique(grid_.begin(), grid_.end()), grid_.end());
  for (Index row = 0; row < subject.data.size(); ++row) {
    const bool correct = is_correct(subject.outputs.value, row, subject.targets.row_classes[row]);
    attacks_.push_back(correct ? HUGE_VAL : 0);
  }
}

template <typename Next>
std::vector<RowRadius> RadiusSearch::wanted(const Next& next) const {
  // Rows are often sorted by class, so a stage that is cut short should not take the first ones.
  const Index count = subject_.data.size();
  auto stride = static_cast<Index>(0.618 * static_cast<double>(count)) + 1;
  while (std::gcd(stride, count) != 1) {
    ++stride;
  }
  std::vector<RowRadius> all;
  for (Index k = 0, row = 0; k < count; ++k, row = (row + stride) % count) {
    if (const double radius = radii_.is_ahead(row) ? next(row) : 0; radius > 0) {
      all.push_back({row, radius});
    }
  }
  return all;
}

bool RadiusSearch::try_linear_bounds(const std::vector<RowRadius>& wanted, int tuning_steps,
                                     const Stage& stage) {
  const Index size = plan_.batch_rows();
  std::vector<proof::LinearBounds> bounds(ThreadBudget::current(),
                                          proof::LinearBounds(plan_, [&] { return stage.over(); }));
  return stage.share_out((std::ssize(wanted) + size - 1) / size, [&](Index batch, Index worker) {
    radii_.add_linear_bounds(bounds[worker], batch_of(wanted, batch, size), tuning_steps);
  });
}

// next(proved, failed) gives a radius between the two, or 0. All rows take each step together.
template <typename Next>
bool RadiusSearch::bisect(std::vector<double>& failures, const Next& next, int tuning_steps,
                          const Stage& stage) {
  for (int step = 0; step < kMostBisections; ++step) {
    const auto tries = wanted([&](Index row) { return next(radii_.radius(row), failures[row]); });
    if (tries.empty() || !try_linear_bounds(tries, tuning_steps, stage)) {
      return tries.empty();
    }
    for (const auto [row, radius] : tries) {
      failures[row] = radii_.radius(row) < radius ? radius : failures[row];
    }
  }
  return true;
}

bool RadiusSearch::bisect_listed(const Stage& stage) {
  const auto middle = [&](double proved, double failed) {
    const auto first = std::ranges::upper_bound(grid_, proved);
    const auto last = std::ranges::lower_bound(grid_, failed);
    return first < last ? first[(last - first - 1) / 2] : 0;
  };
  return grid_.empty() || bisect(listed_failures_, middle, 0, stage);
}

void RadiusSearch::try_listed_radii() {
  const double start = subject_.monitor.seconds();
  listed_failures_ = attacks_;
  bisect_listed(Stage(subject_, "listed radii: batch",
                      question_.norm == Norm::l2 ? kFirstPassShareL2 : kFirstPassShare));
  first_pass_seconds_ = subject_.monitor.seconds() - start;
  for (const double radius : grid_) {
    first_pass_rows_.push_back(
        std::ssize(wanted([&](Index row) { return radii_.radius(row) >= radius ? radius : 0; })));
  }
}

bool RadiusSearch::attack(const Stage& stage) {
  const Index shift = subject_.graph.outputs() == 1 ? 1 : 0;
  const Index size = std::max(plan_.batch_rows(),
                              subject_.graph.units() < kMostBatchedUnits ? kLeastAttackBatch : 1);
  for (Index rank = 0; rank < std::min(kMostRivals, radii_.class_count() - 1); ++rank) {
    std::vector<proof::Difference> leads;
    for (const auto [row, distance] : wanted([&](Index each) { return attacks_[each]; })) {
      const Index own = subject_.targets.row_classes[row];
      const Index rival = ranked_rival(subject_.outputs.value, row, own, rank);
      if (radii_.radius_against(row, rival) < distance) {
        leads.push_back({row, rival - shift, own - shift});
      }
    }
    const auto attack_batch = [&](Index batch, Index /*worker*/) {
      const auto part = batch_of(leads, batch, size);
      const Vector found = attack_distances(subject_.graph, neighbourhood_, subject_.data.inputs,
                                            part, [&] { return stage.over(); });
      for (Index k = 0; k < found.size(); ++k) {
        attacks_[part[k].row] = std::min(attacks_[part[k].row], found[k]);
      }
    };
    if (!stage.share_out((std::ssize(leads) + size - 1) / size, attack_batch)) {
      return false;
    }
  }
  return true;
}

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
  return bisect(failures, between, kTuningSteps, stage);
}

// A radius can be proved although a smaller one fails, so every one is tried that is still open.
bool RadiusSearch::try_grid(const Stage& stage) {
  return std::ranges::all_of(grid_, [&](double radius) {
    const auto open = [&](Index row) {
      return radii_.radius(row) < radius && radius < attacks_[row] ? radius : 0;
    };
    return try_linear_bounds(wanted(open), kTuningSteps, stage);
  });
}

// Each row tries the next radius of the grid, those first that are nearest to it.
void RadiusSearch::try_local_constants(const Stage& stage) {
  std::vector<char> failed(subject_.data.size());
  const auto next = [&](Index row) {
    const auto above = std::ranges::upper_bound(grid_, radii_.radius(row));
    return failed[row] == 0 && above != grid_.end() && *above < attacks_[row] ? *above : 0;
  };
  for (std::atomic<bool> gained = true; gained.exchange(false);) {
    std::vector<RowRadius> tries = wanted(next);
    std::ranges::stable_sort(tries, {},
                             [&](RowRadius one) { return one.radius / radii_.radius(one.row); });
    std::atomic<int> failures = 0;
    stage.share_out(std::ssize(tries), [&](Index k, Index /*worker*/) {
      if (failures < kMostLocalFailures &&
          constants_.try_locally(neighbourhood_, tries[k], stage)) {
        failures = 0;
        gained = true;
      } else {
        failed[tries[k].row] = 1;
        ++failures;
      }
    });
  }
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

ClassifierAudit RadiusSearch::finish(std::optional<double> known) {
  const bool listed = !grid_.empty();
  constants_.bound_together(known);
  constants_.bound_limiting(
      Stage(subject_, "radii: bounding margin",
            question_.norm == Norm::l2 ? kConstantsShareL2 : kConstantsShare));
  bisect_listed(Stage(subject_, "listed radii: batch", kListedShare));
  bool whole = attack(Stage(subject_, "attack: batch", kAttackShare));
  whole &= try_grid(Stage(subject_, "listed radii: batch", kGridShare));
  whole &= find_largest_radii(Stage(subject_, "radii: batch", kBisectionShare));
  if (!listed) {
    grid_ = round_radii();
    whole &= try_grid(Stage(subject_, "radii: batch", kGridShare));
  }
  try_local_constants(Stage(subject_, "radii: local constant", kLocalShare));
  const Stage rest(subject_, "radii: bounding margin", 1);
  whole &= constants_.bound_limiting(rest);
  constants_.narrow();
  constants_.bound_limiting(rest);

  std::vector<double> radii(subject_.data.size());
  for (Index row = 0; row < subject_.data.size(); ++row) {
    radii[row] = radii_.radius(row);
  }
  Index correct = 0;
  for (Index row = 0; row < subject_.data.size(); ++row) {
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
          .first_pass_seconds = first_pass_seconds_};
}

}  // namespace kinkbound::auditing
