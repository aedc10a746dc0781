#include "certify/witness/search.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "certify/witness/polish.hpp"
#include "certify/witness/sphere.hpp"
#include "certify/witness/swarm.hpp"
#include "certify/witness/vectors.hpp"

namespace kinkbound {

using witness::Spot;

class WitnessSearch::Rounds {
 public:
  Rounds(const RidgeForm& form, Norm norm, Metric metric, std::uint64_t seed)
      : terrain_(form, norm, metric), random_(seed, kStream) {
    best_.points = terrain_.region.plain_pair();
    if (form.input_count() > 0) {
      best_.slope = witness::pair_slope(terrain_, best_.points);
    }
  }

  void hint(const FloatMatrix& p, const FloatMatrix& q) {
    const RidgeForm& form = terrain_.form;
    if (p.rows() == form.output_count() && q.rows() == form.input_count() && p.cols() == q.cols() &&
        p.allFinite() && q.allFinite()) {
      hint_p_ = p.cast<double>();
      hint_q_ = q.cast<double>();
    }
  }

  void explore(double enough, const std::function<bool()>& stop) {
    done_ = [&] { return best_.slope >= enough || (stop && stop()); };
    if (!only_one_pair() && !done_()) {
      run_round();
      ++round_;
    }
    done_ = nullptr;
  }

  bool offer(const Vector& point) {
    if (only_one_pair() || point.size() != terrain_.form.input_count() || !point.allFinite()) {
      return false;
    }
    const double before = best_.slope;
    // Where the slope varies within a cell, a point that is a little short may still lead higher.
    const bool curved = terrain_.any_smooth || terrain_.region.sphere();
    const double floor = curved ? 0.99 * before : before * (1 + 1e-11);
    Spot spot = spot_at(terrain_, terrain_.region.nearest(point), leader_.p, floor);
    if (spot.value > floor) {
      polish(spot, spot.value > before ? kOfferWork : 0);
    }
    return best_.slope > before;
  }

  [[nodiscard]] const witness::SteepPair& best() const { return best_; }

 private:
  static constexpr std::uint64_t kStream = 0x7769;
  static constexpr double kOfferWork = 1e5;

  [[nodiscard]] bool only_one_pair() const {
    return terrain_.form.input_count() < (terrain_.region.sphere() ? 2 : 1);
  }

  // How many times the first round's work this round may do.
  [[nodiscard]] double effort() const {
    return std::min(std::pow(3.0, round_), 1.0 * terrain_.passes(4e6, 2, 100));
  }

  void run_round() {
    if (!terrain_.kinks.empty()) {
      run_swarm();
    }
    if (leader_.x.size() == 0 || terrain_.kinks.empty()) {
      try_point(terrain_.region.sample(random_), {});
    }
    probe_kinks();
  }

  void run_swarm() {
    if (!chart_) {
      chart_.emplace(terrain_);
    }
    const bool local = round_ > 0 && round_ % 2 == 0 && leader_.x.size() > 0;
    const int runs = round_ == 0 ? terrain_.passes(3e5, 8, 16) / 8 * 8 : 32;
    const double steps = (chart_->free() ? 12 : 48) * effort();
    const witness::Schedule schedule{static_cast<int>(steps), local ? 0.2 : 1, 0.02,
                                     round_ == 0 ? 0 : 1};
    std::vector<witness::Start> starts(runs);
    for (int run = 0; run < runs; ++run) {
      starts[run] = local ? start_near_leader() : fresh_start(run);
    }
    const int keep = terrain_.passes(1e5 * effort(), 1, terrain_.region.sphere() ? 8 : 4);
    for (const witness::Finish& finish :
         anneal(terrain_, *chart_, starts, schedule, keep, random_, done_)) {
      try_point(finish.point, finish.p);
    }
  }

  witness::Start fresh_start(int run) {
    witness::Start start;
    if (hint_p_.size() > 0 && run % 4 != 3) {
      Vector normal(hint_p_.cols());
      random_.fill_normal(normal);
      start.p = witness::times(hint_p_, normal);
      start.q = witness::times(hint_q_, normal);
    } else if (run % 2 == 1) {
      // A kink may cut off a corner of the domain that no random point is near.
      const witness::Kink& kink = terrain_.kinks[random_.below(std::ssize(terrain_.kinks))];
      const double side = terrain_.region.bounded() && kink.threshold < 0 ? -1 : 1;
      start.p = witness::steepest(side * kink.jump * terrain_.form.outputs.row(kink.ridge));
      start.q = terrain_.form.rows.row(kink.ridge);
    }
    return start;
  }

  witness::Start start_near_leader() {
    const auto shaken = [&](const Vector& direction) -> Vector {
      Vector noise(direction.size());
      random_.fill_normal(noise);
      return witness::steepest(direction) + random_.uniform() * witness::steepest(noise);
    };
    return {leader_.x, shaken(leader_.p), shaken(leader_.q)};
  }

  // On one side of a kink the slope is at least half its jump.
  void probe_kinks() {
    std::vector<std::pair<double, std::size_t>> ranked;
    for (std::size_t k = 0; k < terrain_.kinks.size(); ++k) {
      const witness::Kink& kink = terrain_.kinks[k];
      const double size =
          witness::length(terrain_.form.rows.row(kink.ridge), witness::dual(terrain_.norm)) *
          std::abs(kink.jump) * terrain_.output_lengths[kink.ridge];
      if (size > (round_ == 0 ? 0.25 : 0.05) * best_.slope) {
        ranked.emplace_back(-size, k);
      }
    }
    std::ranges::sort(ranked);
    ranked.resize(std::min<std::size_t>(ranked.size(), terrain_.passes(5e4 * effort(), 4, 200)));
    for (const auto& [size, k] : ranked) {
      if (done_()) {
        return;
      }
      const Vector near = round_ % 2 == 0 && leader_.x.size() > 0 && !terrain_.region.sphere()
                              ? leader_.x
                              : terrain_.region.sample(random_);
      try_point(probe_kink(terrain_, terrain_.kinks[k], near), {});
    }
  }

  void try_point(const Vector& point, const Vector& guess) {
    if (done_() || !point.allFinite()) {
      return;
    }
    const double floor = (terrain_.region.sphere() ? 0.7 : 0.95) * best_.slope;
    Spot spot = spot_at(terrain_, point, guess, floor);
    if (spot.value >= floor) {
      polish(spot, 2e5 * effort());
      climb_chords(spot);
    }
  }

  void polish(Spot& spot, double work) {
    if (terrain_.any_smooth) {
      climb_smooth(terrain_, spot, terrain_.passes(20 * work, work > 0 ? 20 : 4, 2000));
    }
    if (!chart_ || !chart_->free()) {
      cross_kinks(terrain_, spot, terrain_.passes(work, 0, 200));
    }
    if (terrain_.region.sphere()) {
      slide_on_sphere(terrain_, spot, terrain_.passes(10 * work, 3, 200));
    }
    if (spot.value > best_.slope * (1 + 1e-11)) {
      keep_if_steeper(pair_around(terrain_, spot));
    }
    // A cell too thin to hold a pair is no place to search from.
    if (spot.value > leader_.value && spot.value < 1.001 * best_.slope) {
      leader_ = spot;
    }
  }

  void climb_chords(const Spot& spot) {
    if (terrain_.region.sphere() && terrain_.metric == Metric::chord && !done_()) {
      const double half_angle = 0.1 + random_.uniform();
      keep_if_steeper(
          climb_chord(terrain_, spot, half_angle, terrain_.passes(1e6 * effort(), 10, 1000)));
    }
  }

  void keep_if_steeper(witness::SteepPair pair) {
    if (pair.slope > best_.slope) {
      best_ = std::move(pair);
    }
  }

  witness::Terrain terrain_;
  std::optional<witness::Chart> chart_;  ///< made by the first round
  Random random_;
  Matrix hint_p_;
  Matrix hint_q_;
  int round_ = 0;
  std::function<bool()> done_;  ///< set during a round
  Spot leader_;                 ///< the steepest point so far
  witness::SteepPair best_;
};

WitnessSearch::WitnessSearch(const RidgeForm& form, Norm norm, Metric metric, std::uint64_t seed)
    : rounds_(std::make_unique<Rounds>(form, norm, metric, seed)) {}

WitnessSearch::~WitnessSearch() = default;

void WitnessSearch::hint(const FloatMatrix& p, const FloatMatrix& q) { rounds_->hint(p, q); }

void WitnessSearch::explore(double enough, const std::function<bool()>& stop) {
  rounds_->explore(enough, stop);
}

bool WitnessSearch::offer(const Vector& point) { return rounds_->offer(point); }

double WitnessSearch::slope() const { return rounds_->best().slope; }

const Witness& WitnessSearch::pair() const { return rounds_->best().points; }

}  // namespace kinkbound
