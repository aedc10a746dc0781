#include "paper/law/data_floor/search.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/random.hpp"
#include "paper/law/data_floor/feasible_fit.hpp"

namespace kinkbound::flows {
namespace {

constexpr double kWantedGap = 0.005;
constexpr int kRandomPairsPerPoint = 3;
// The search gives up after this many rounds in which neither end of the gap moves by kProgress.
constexpr int kIdleRounds = 20;
constexpr double kProgress = 1e-5;

class FlowSearch {
 public:
  FlowSearch(const Points& points, double budget, RunMonitor& monitor, double time_limit)
      : points_(points),
        budget_(budget),
        monitor_(monitor),
        time_limit_(time_limit),
        solver_(points, budget) {}

  Proposal run() {
    if (budget_ > 0) {
      add_random_pairs();
      solver_.improve();
    }
    // The labels themselves are a fit, and their steepest pair is all that an exact fit needs.
    const Scan first = scan(points_.labels(), std::nullopt);
    if (first.complete) {
      proposal_.fit_constant = first.slope;
    }
    if (first.slope > 0) {
      propose_pair(first.steepest);
    }
    if (budget_ > 0) {
      solver_.add({first.steepest});
      generate_constraints();
      proposal_.flows.push_back({solver_.edges(), solver_.amounts()});
    }
    proposal_.cut_short = !closed() && (!first.complete || (budget_ > 0 && spent()));
    return std::move(proposal_);
  }

 private:
  bool spent() { return monitor_.stopped() || monitor_.seconds() >= time_limit_; }
  [[nodiscard]] double floor() const { return std::max(pair_floor_, solver_.slope()); }
  [[nodiscard]] bool closed() const { return proposal_.fit_constant <= floor() * (1 + kWantedGap); }

  void report(std::string_view work) {
    monitor_.report([&] {
      if (round_ == 0) {
        return fmt::format("{}, {:.0f} s", work, monitor_.seconds());
      }
      const int exponent = points_.label_exponent() - points_.input_exponent();
      return fmt::format("floor about {:.5g}, round {}: {}, {:.0f} s",
                         std::ldexp(floor(), exponent), round_, work, monitor_.seconds());
    });
  }

  Scan scan(const Values& values, std::optional<double> allowed_slope) {
    const auto proceed = [&](double fraction) {
      report(fmt::format("{:.0f}% of all pairs scanned", 100 * fraction));
      return !spent();
    };
    return scan_pairs(points_, values,
                      {.allowed_slope = allowed_slope,
                       .seed = static_cast<std::uint64_t>(round_),
                       .proceed = proceed,
                       .kept = budget_ > 0 ? &kept_ : nullptr});
  }

  // With each point's successor, so that the pairs connect all points.
  void add_random_pairs() {
    Random random(0);
    std::vector<Pair> pairs;
    for (Index point = 0; point < points_.size(); ++point) {
      pairs.push_back({point, (point + 1) % points_.size()});
      for (int count = 0; count < kRandomPairsPerPoint; ++count) {
        pairs.push_back({point, random.below(points_.size())});
      }
    }
    solver_.add(pairs);
  }

  void propose_pair(const Pair& pair) {
    const auto [i, j] = pair;
    const Values& labels = points_.labels();
    ProposedFlow flow{.edges = {{i, j, points_.distance(i, j)}}, .amounts = {}};
    for (Index column = 0; column < points_.outputs(); ++column) {
      flow.amounts.push_back(labels[i * points_.outputs() + column] -
                             labels[j * points_.outputs() + column]);
    }
    const double give = std::sqrt(budget_ * (1 / points_.weight(i) + 1 / points_.weight(j)));
    pair_floor_ = (points_.rise(labels, i, j) - give) / flow.edges[0].length;
    proposal_.flows.push_back(std::move(flow));
  }

  // Returns a fit that meets the slope on the working set. Early sets get little effort.
  Values solve_working_set() {
    Values fit;
    for (Index batch = 2; batch <= 4 * round_; batch *= 2) {
      for (Index count = 0; count < batch && !spent(); ++count) {
        solver_.improve();
        report(fmt::format("solving on {} pairs", solver_.edges().size()));
      }
      if (spent()) {
        break;
      }
      fit = repaired_fit(points_, solver_, 32 * batch);
      if (stretched_constant(points_, fit, 1, budget_) <= 1 + kWantedGap / 4) {
        break;
      }
    }
    return fit;
  }

  void generate_constraints() {
    double marked_floor = 0;
    double marked_constant = proposal_.fit_constant;
    Index marked_round = 0;
    for (round_ = 1; !closed() && round_ <= marked_round + kIdleRounds; ++round_) {
      const Values fit = solve_working_set();
      if (spent()) {
        return;
      }
      const double allowed = solver_.slope() * (1 + 2 * kSlopeSlack);
      const Scan found = scan(fit, allowed);
      if (!found.complete) {
        return;
      }
      proposal_.fit_constant =
          std::min(proposal_.fit_constant,
                   stretched_constant(points_, fit, std::max(found.slope, allowed), budget_));
      if (!closed()) {
        solver_.add(found.too_steep);
      }
      if (solver_.slope() > marked_floor * (1 + kProgress) ||
          proposal_.fit_constant < marked_constant * (1 - kProgress)) {
        marked_floor = solver_.slope();
        marked_constant = proposal_.fit_constant;
        marked_round = round_;
      }
    }
  }

  const Points& points_;
  double budget_;
  RunMonitor& monitor_;
  double time_limit_;
  FlowSolver solver_;
  KeptProducts kept_;
  Proposal proposal_;
  double pair_floor_ = 0;
  Index round_ = 0;
};

}  // namespace

Proposal search_flows(const Points& points, double budget, RunMonitor& monitor, double time_limit) {
  return FlowSearch(points, budget, monitor, time_limit).run();
}

}  // namespace kinkbound::flows
