#include "certify/ridge/witness/trade.hpp"

#include <algorithm>
#include <cmath>

#include "certify/ridge/witness/least_norm.hpp"
#include "certify/vectors.hpp"

namespace kinkbound::witness {
namespace {

// In the frame's coordinates, at h = 1. A wide ball stands in for R^d.
double ball_radius(const SearchProblem& problem) {
  return std::sqrt(static_cast<double>(problem.form.input_count())) *
         (problem.region.bounded() ? 1 : tuning::kWideBall);
}

// For that ball, shrunk to radius 1.
Matrix planes_of(const SearchFrame& frame, double radius) {
  const Index last = frame.planes().cols() - 1;
  Index kink = frame.planes().rows();
  Matrix planes(kink + std::ssize(frame.later_kinks), last + 1);
  planes.topRows(kink) = frame.planes().cast<double>();
  for (const SearchFrame::LaterKink& later : frame.later_kinks) {
    planes.row(kink) = planes.row(later.ridge);
    planes(kink++, last) -= later.offset;
  }
  planes.col(last) /= radius;
  return planes;
}

Vector sides_at(const Matrix& planes, Vector position, double radius) {
  const Index last = position.size() - 1;
  position[last] = std::max(position[last] * radius, position.head(last).norm());
  return steepest(times(planes, position), Norm::linf);
}

class Trader {
 public:
  Trader(const SearchProblem& problem, const SearchFrame& frame, const Candidate& start,
         Random& random)
      : frame_(frame),
        random_(random),
        radius_(ball_radius(problem)),
        planes_(planes_of(frame, radius_)),
        cell_(planes_, sides_at(planes_, frame.position_of(start.x), radius_)),
        trial_(cell_),
        incremental_(problem, frame, cell_.sides(), start.p),
        best_value_(incremental_.value(incremental_.gradient())) {}

  // Clears piled-up rounding. False if the cell is too thin to work from.
  bool restart() {
    cell_ = LeastNorm(planes_, cell_.sides());
    incremental_.turn(cell_.sides());
    gradient_ = incremental_.gradient();
    const bool reaches = cell_.reaches_unit_ball();
    if (reaches) {
      survey();
    }
    return reaches;
  }

  void step(double temperature) {
    const double floor =
        incremental_.value(gradient_) + temperature * typical_change_ * std::log(random_.uniform());
    const Index wanted = draw_kink();
    trial_ = cell_;
    Vector gradient = gradient_;
    double value = flip(wanted, gradient);
    for (int traded = 0; value > floor && traded < tuning::kMostGivenUp; ++traded) {
      if (trial_.reaches_unit_ball()) {
        accept(std::move(gradient), value);
        return;
      }
      const Index given_up = cheapest_blocker(wanted);
      if (given_up < 0) {
        return;
      }
      value = flip(given_up, gradient);
    }
  }

  [[nodiscard]] Vector best_point() const {
    return best_position_.size() > 0 ? frame_.point_at(best_position_) : Vector();
  }

 private:
  // Near kinks that are worth crossing are drawn most.
  void survey() {
    gains_ = -cell_.sides().cwiseProduct(incremental_.worth(gradient_));
    typical_change_ = gains_.cwiseAbs().mean();
    const double near = tuning::kDistanceFloor * cell_.clearances().mean();
    odds_.resize(gains_.size());
    double total = 0;
    for (Index kink = 0; kink < gains_.size(); ++kink) {
      const double distance = cell_.clearances()[kink] + near;
      const double appeal = std::max(gains_[kink] + tuning::kAppealFloor * typical_change_, 0.0);
      odds_[kink] = total += appeal / (distance * distance);
    }
  }

  Index draw_kink() {
    const auto drawn = std::ranges::lower_bound(odds_, odds_.back() * random_.uniform());
    return std::min(drawn - odds_.begin(), std::ssize(odds_) - 1);
  }

  Index cheapest_blocker(Index wanted) {
    Index cheapest = -1;
    double best = 0;
    for (const auto& [kink, push] : trial_.support()) {
      const double cost = std::max(-gains_[kink], 0.0) + tuning::kLossFloor * typical_change_;
      const double relief = push * (tuning::kReliefFloor + random_.uniform()) / cost;
      if (kink != wanted && trial_.sides()[kink] == cell_.sides()[kink] && relief > best) {
        best = relief;
        cheapest = kink;
      }
    }
    return cheapest;
  }

  double flip(Index kink, Vector& gradient) {
    trial_.flip(kink);
    return incremental_.cross(kink, trial_.sides()[kink], gradient);
  }

  void accept(Vector gradient, double value) {
    std::swap(cell_, trial_);
    gradient_ = std::move(gradient);
    survey();
    if (value > best_value_ * tuning::kWalkGain) {
      best_value_ = value;
      best_position_.setOnes(planes_.cols());
      best_position_.head(planes_.cols() - 1) = radius_ * cell_.point();
    }
  }

  const SearchFrame& frame_;
  Random& random_;
  double radius_;
  Matrix planes_;
  LeastNorm cell_;
  LeastNorm trial_;
  IncrementalGradient incremental_;
  Vector gradient_;
  Vector gains_;              ///< of crossing each kink, to first order
  std::vector<double> odds_;  ///< summed up
  double typical_change_ = 0;
  double best_value_;
  Vector best_position_;
};

}  // namespace

Vector trade_kinks(const SearchProblem& problem, const SearchFrame& frame, const Candidate& start,
                   const Cooling& cooling, Random& random, const std::function<bool()>& stop) {
  Trader trader(problem, frame, start, random);
  for (int step = 0; step < cooling.steps && !stop(); ++step) {
    if (step % tuning::kTradesPerRestart == 0 && !trader.restart()) {
      break;
    }
    trader.step(cooling.at(step));
  }
  return trader.best_point();
}

}  // namespace kinkbound::witness
