#include "certify/ridge/witness/walk.hpp"

#include <algorithm>
#include <cmath>

#include "certify/ridge/witness/tableau.hpp"

namespace kinkbound::witness {
namespace {

// Crossings closer than this may be one point, with no cell between them.
constexpr double kLeastEdge = 1e-9;
constexpr int kStepsPerPoll = 32;

Vector sides_of(const Tableau& tableau, Index kinks) {
  Vector sides = Vector::Ones(tableau.planes());
  for (Index plane = 0; plane < kinks; ++plane) {
    sides[plane] = tableau.height(plane) > 0 ? 1 : -1;
  }
  return sides;
}

class Walker {
 public:
  Walker(const SearchProblem& problem, const SearchFrame& frame, const Candidate& start,
         Random& random)
      : frame_(frame),
        random_(random),
        tableau_(problem, frame, start.x),
        kink_count_(problem.form.size() + std::ssize(frame.later_kinks)),
        sides_(sides_of(tableau_, kink_count_)),
        incremental_(problem, frame, sides_, start.p),
        gradient_(incremental_.gradient()),
        value_(incremental_.value(gradient_)),
        typical_change_(incremental_.worth(gradient_).cwiseAbs().mean()),
        best_value_(value_) {}

  bool refresh() {
    incremental_.turn(sides_);
    gradient_ = incremental_.gradient();
    value_ = incremental_.value(gradient_);
    return tableau_.refresh();
  }

  // Lets go of one plane, and draws a vertex and a cell on that edge by their Boltzmann weights.
  void step(Index slot, double temperature) {
    if (!tableau_.open(slot, random_)) {
      return;
    }
    tableau_.find_crossings(window_, crossings_);
    window_ =
        std::min(window_ * (std::ssize(crossings_) > tuning::kCrossingsInView ? 0.9 : 1.1), 2.0);
    const auto ahead = std::ranges::upper_bound(crossings_, 0.0, {}, &Tableau::Crossing::step);
    options_.clear();
    const Index own = tableau_.held(slot);
    list_options(own, ahead - crossings_.begin(), 1);
    list_options(own, ahead - crossings_.begin() - 1, -1);
    if (!options_.empty()) {
      take(own, draw(temperature * typical_change_));
    }
  }

  [[nodiscard]] Index slots() const { return tableau_.slots(); }
  [[nodiscard]] Vector best_point() const {
    return best_position_.size() > 0 ? frame_.point_at(best_position_) : Vector();
  }

 private:
  // Go `way` from crossing `first`, pass `passed` of them, and stop at crossing `stop`, or stay if
  // that is -1.
  struct Option {
    double value;
    Index way;
    Index first;
    Index passed;
    Index stop;
    double weight = 0;
  };

  // Returns the new value.
  double flip(Index plane, Vector& gradient) {
    sides_[plane] = -sides_[plane];
    return incremental_.cross(plane, sides_[plane], gradient);
  }

  void list_options(Index own, Index first, Index way) {
    const bool turns = own >= 0 && (sides_[own] > 0) != (way > 0);
    if (turns && own >= kink_count_) {
      return;
    }
    trial_ = gradient_;
    double value = turns ? flip(own, trial_) : value_;
    if (own >= 0) {
      options_.push_back({value, way, first, 0, -1});
    }
    Index passed = 0;
    for (Index at = first; at >= 0 && at < std::ssize(crossings_) && stands_alone(at); at += way) {
      options_.push_back({value, way, first, passed, at});
      if (crossings_[at].plane >= kink_count_) {
        break;
      }
      value = flip(crossings_[at].plane, trial_);
      options_.push_back({value, way, first, ++passed, at});
    }
    while (passed-- > 0) {
      sides_[crossings_[first + way * passed].plane] *= -1;
    }
    if (turns) {
      sides_[own] *= -1;
    }
  }

  [[nodiscard]] bool stands_alone(Index at) const {
    const double step = crossings_[at].step;
    return std::abs(step) > kLeastEdge &&
           (at == 0 || step - crossings_[at - 1].step > kLeastEdge) &&
           (at + 1 == std::ssize(crossings_) || crossings_[at + 1].step - step > kLeastEdge);
  }

  const Option& draw(double temperature) {
    const auto top = std::ranges::max_element(options_, {}, &Option::value);
    if (top->value > best_value_ * tuning::kWalkGain) {
      return *top;
    }
    double total = 0;
    for (Option& option : options_) {
      const double loss = (top->value - option.value) / temperature;
      option.weight = total += (loss < tuning::kMostLoss ? std::exp(-static_cast<float>(loss)) : 0);
    }
    const auto drawn =
        std::ranges::lower_bound(options_, total * random_.uniform(), {}, &Option::weight);
    return drawn == options_.end() ? *top : *drawn;
  }

  void take(Index own, const Option& option) {
    if (own >= 0 && (sides_[own] > 0) != (option.way > 0)) {
      flip(own, gradient_);
    }
    for (Index i = 0; i < option.passed; ++i) {
      flip(crossings_[option.first + option.way * i].plane, gradient_);
    }
    value_ = option.value;
    if (option.stop >= 0) {
      tableau_.move_to(crossings_[option.stop]);
    }
    if (value_ > best_value_ * tuning::kWalkGain) {
      best_value_ = value_;
      best_position_ = tableau_.position_inside(sides_);
    }
  }

  const SearchFrame& frame_;
  Random& random_;
  Tableau tableau_;
  Index kink_count_;
  Vector sides_;  ///< +-1 for each plane
  IncrementalGradient incremental_;
  Vector gradient_;
  Vector trial_;
  double value_;
  double typical_change_;
  double window_ = 0.05;  ///< adapts, to hold a few crossings
  std::vector<Tableau::Crossing> crossings_;
  std::vector<Option> options_;
  double best_value_;
  Vector best_position_;
};

}  // namespace

Vector walk_edges(const SearchProblem& problem, const SearchFrame& frame, const Candidate& start,
                  const Cooling& cooling, Random& random, const std::function<bool()>& stop) {
  Walker walker(problem, frame, start, random);
  for (int step = 1; step <= cooling.steps; ++step) {
    walker.step(step % walker.slots(), cooling.at(step));
    if (step % (tuning::kIterationsPerRefresh * walker.slots()) == 0 && !walker.refresh()) {
      break;
    }
    if (step % kStepsPerPoll == 0 && stop()) {
      break;
    }
  }
  return walker.best_point();
}

}  // namespace kinkbound::witness
