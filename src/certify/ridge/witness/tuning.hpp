// The settings of the two-layer witness search. None affects a proof. They were chosen on the
// networks of the benchmark `hard`.
#pragma once

namespace kinkbound::witness::tuning {

/// So many multiplications, as a count of passes over the weights from `least` to `most`.
struct Budget {
  double work;
  int least;
  int most;

  [[nodiscard]] constexpr Budget times(double effort) const { return {work * effort, least, most}; }
  /// The same with `most` grown too.
  [[nodiscard]] constexpr Budget grown(double effort) const {
    return {work * effort, least, static_cast<int>(most * effort)};
  }
};

/// No one setting suits every network, so later rounds draw from these, evenly in the logarithm.
struct Spread {
  double low;
  double high;
};

// Rounds. The effort doubles with each.
constexpr double kMostEffort = 8;
constexpr double kRoundWork = 2.5e8;
constexpr double kFirstFrameWork = 1.5e9;
constexpr double kLaterFrameWork = 1e10;

// Batched ascent. Widths are those of the smoothed kinks.
constexpr Budget kFirstStarts{3e5, 8, 16};
constexpr Budget kFirstAscentSteps{1.2e8, 12, 56};
constexpr Budget kFirstFinishes{3e4, 1, 4};
constexpr double kFirstLastWidth = 0.04;
constexpr double kFirstNoise = 0.3;
constexpr double kFirstHold = 0.1;
constexpr double kFirstSelfTerm = 1.5;
constexpr Budget kLaterStarts{2e7, 16, 32};
constexpr Budget kLaterAscentSteps{2e8, 64, 64};
constexpr Budget kFinishesToWalkFrom{2e6, 1, 16};
constexpr Budget kLaterFinishes{2e6, 1, 4};
constexpr Spread kShortAscentSteps{20, 100};
constexpr Spread kFirstWidth{0.3, 1.2};
constexpr Spread kFirstWidthNearLeaders{0.1, 0.6};
constexpr Spread kLastWidth{0.005, 0.05};
constexpr Spread kNoise{0.5, 4};
constexpr Spread kHold{0.05, 0.8};
constexpr Spread kSelfTerm{0.7, 3};
constexpr Spread kSelfTermOfFreeRidges{0.7, 1.2};

// Annealing over cells. A heat is a share of the typical change at a kink.
constexpr Budget kFirstWalkSteps{1.5e6, 0, 300};
constexpr Budget kLaterWalkSteps{2e7, 10, 100};
constexpr int kWalkStepsPerInput = 10;
constexpr double kLongWalk = 4;
constexpr double kFirstHeat = 0.15;
constexpr Spread kRaceHeat{0.02, 0.5};
constexpr Spread kLeaderHeat{0.02, 1};
constexpr double kCooling = 5;
constexpr double kStepsPerTrade = 8;
constexpr double kTradeShareInABall = 0.8;
constexpr double kTradeShareUnbounded = 0.5;
/// The radius of the ball that stands in for R^d in a trade.
constexpr double kWideBall = 50;
/// A trade draws kinks by (gain + this) / (distance + this)^2, in typical gains and distances.
constexpr double kAppealFloor = 0.2;
constexpr double kDistanceFloor = 0.25;
/// It gives up the blocker with the most (this + a uniform number) * push / (loss + this).
constexpr double kReliefFloor = 0.3;
constexpr double kLossFloor = 0.1;

// Probes at single kinks whose jump is at least this share of the best slope.
constexpr double kLargeJumpShare = 0.2;
constexpr Budget kFirstProbes{3e4, 4, 25};
constexpr Budget kLaterProbes{1e6, 4, 25};

// Polishing, for points within these shares of the best slope.
constexpr double kPromisingProbe = 0.95;
constexpr double kPromisingOffer = 0.99;
constexpr double kPolishWork = 1e5;
/// For each multiplication of polishing work.
constexpr Budget kSmoothClimbSteps{20, 10, 2000};
constexpr int kLeastSmoothClimbSteps = 4;
constexpr Budget kCrossings{1, 0, 100};
constexpr Budget kSphereSlides{10, 3, 200};
constexpr Budget kChordSteps{1e6, 10, 100};
constexpr Spread kChordLength{0.1, 1.2};

}  // namespace kinkbound::witness::tuning
