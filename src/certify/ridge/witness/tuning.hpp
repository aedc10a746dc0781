// The settings of the two-layer witness search. None affects a proof. They were chosen on the
// networks of the benchmark `hard`. Guards against rounding stand beside their arithmetic.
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

// The Jacobian's norm at a point. With so few inputs or outputs, it is written out.
constexpr int kNarrowJacobian = 16;
constexpr double kNarrowNormTolerance = 1e-14;
constexpr double kWideNormTolerance = 1e-11;
constexpr int kMostNormProducts = 400;
constexpr double kGuessNoise = 0.03;

// Rounds. The effort doubles with each.
constexpr double kMostEffort = 8;
constexpr double kRoundWork = 2.5e8;
constexpr double kFirstFrameWork = 1.5e9;
constexpr double kLaterFrameWork = 1e10;
/// What a pass costs beside the weights, in multiplications.
constexpr int kSparseEntryWork = 4;
constexpr int kSmoothRidgeWork = 200;
constexpr int kKinkWork = 20;
constexpr int kPassOverhead = 1000;

// The best points so far.
constexpr int kLeaders = 16;
/// Points whose directions q have a greater cosine count as one hill.
constexpr double kAlike = 0.98;
/// A point's value may exceed the slope of the best pair by this factor, or its cell is too thin.
constexpr double kThinCell = 1.001;
/// Factors by which a value must rise to count: for a step of polishing, a new pair, and a walk.
constexpr double kPolishGain = 1 + 1e-12;
constexpr double kPairGain = 1 + 1e-11;
constexpr double kWalkGain = 1 + 1e-9;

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
constexpr Spread kLastWidth{0.005, 0.05};
constexpr Spread kNoise{0.5, 4};
constexpr Spread kHold{0.05, 0.8};
constexpr Spread kSelfTerm{0.7, 3};
constexpr Spread kSelfTermOfFreeRidges{0.7, 1.2};
constexpr int kSharpSteps = 2;
constexpr float kMomentum = 0.7F;
/// A step's length is this distance over the number of steps, but no less than the least pace.
constexpr double kAscentDistance = 16;
constexpr double kLeastPace = 0.25;
/// One first start in so many ignores the relaxation's hint.
constexpr int kUnhintedEvery = 4;
/// Of later rounds, and of the starts without a hint.
constexpr double kHintedShare = 0.5;
constexpr double kKinkStartShare = 0.5;

// Annealing over cells. A heat is a share of the typical change at a kink.
constexpr Budget kFirstWalkSteps{1.5e6, 0, 300};
constexpr Budget kLaterWalkSteps{2e7, 10, 100};
constexpr int kWalkStepsPerInput = 10;
constexpr double kLongWalk = 4;
constexpr double kFirstHeat = 0.15;
constexpr Spread kRaceHeat{0.02, 0.5};
constexpr Spread kLeaderHeat{0.02, 1};
constexpr double kCooling = 5;
constexpr int kCrossingsInView = 12;
constexpr int kIterationsPerRefresh = 16;
/// Beyond these, a step from vertex to vertex costs too much for what it gains.
constexpr int kWalkInputs = 256;
constexpr int kWalkEntries = 1 << 20;
/// One walk in so many goes on to the next heat of a race.
constexpr int kRaceCut = 4;
/// A step that loses so many temperatures is never taken.
constexpr double kMostLoss = 10;

// Probes at single kinks whose jump is at least this share of the best slope. They add nothing on
// trained networks, but find thin slabs and the lenses of overlapping caps.
constexpr double kLargeJumpShare = 0.2;
constexpr Budget kFirstProbes{3e4, 4, 25};
constexpr Budget kLaterProbes{1e6, 4, 25};

// Polishing, for points within these shares of the best slope. It serves the sphere and smooth
// units.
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
constexpr double kChordMomentum = 0.8;
constexpr int kSlides = 4;
constexpr int kClimbStepsPerDirection = 20;
/// The first step of a smooth climb, as a share of the scale, and how far later ones may change it.
constexpr double kFirstClimbStep = 0.1;
constexpr double kRateChange = 4;
constexpr double kMostRateGrowth = 100;

// From a point to a pair. Ever shorter pairs are tried where the slope varies within a cell.
constexpr int kCenteringSteps = 12;
constexpr int kPairLengths = 40;
constexpr double kPairShrinkage = 8;
/// Shares of the cell that a pair may span, and of the point's value that is good enough.
constexpr double kPairReach = 0.9;
constexpr double kGoodPair = 0.999;

}  // namespace kinkbound::witness::tuning
