#include "proof/ridge/checker.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <stdexcept>

#include "support/enumeration.hpp"
#include "support/networks.hpp"

namespace kinkbound::proof {
namespace {

using support::make_network;
using support::make_question;

constexpr double kJustOver = 1 + 1e-9;
constexpr double kJustUnder = 1 - 1e-15;
/// With two inputs, the constraints that come from cuts are numbered from here.
constexpr std::int32_t kFirstCut = 6;

/// A checker with one cursor, whose bounds are in the network's own scale.
struct Prover {
  Prover(Network given, const Question& question)
      : network(std::move(given)), checker(network, question, true), cursor(checker.new_cursor()) {
    start(0);
  }

  void start(size_t task) { cursor.seek(task, checker.root(task)); }
  void enter(const Split& split, int side) {
    cursor.split(split);
    cursor.descend(side);
  }
  void go_to_upper_side() {
    cursor.ascend(-1);
    cursor.descend(1);
  }
  bool proves(Claim claim, double bound) {
    claim.bound = checker.tree_scale(bound);
    return cursor.prove(claim, claim.bound);
  }
  void expect_threshold(const Claim& claim, double truth) {
    EXPECT_FALSE(proves(claim, truth * kJustUnder)) << truth;
    EXPECT_TRUE(proves(claim, truth * kJustOver)) << truth;
  }

  Network network;
  RidgeChecker checker;
  RidgeCursor& cursor;
};

Claim claim_of(Claim::Kind kind, std::vector<Multiplier> multipliers = {}) {
  Claim claim;
  claim.kind = kind;
  claim.multipliers = std::move(multipliers);
  return claim;
}

Split kink_of(std::int32_t ridge) { return {.index = ridge}; }

/// The sum of relu(<row, x> - threshold).
Network relu_sum(const Matrix& rows, const Vector& thresholds) {
  return make_network(rows, -thresholds, Matrix::Ones(1, rows.rows()));
}

/// The relaxation that is tight for one ridge whose slope runs from 0 up.
Claim rank_one_claim(const Prover& prover) {
  const Factors& factors = prover.cursor.task().factors;
  const double a_norm = factors.summed ? factors.a->lpNorm<1>() : factors.a->norm();
  const double half_range = prover.cursor.region().ridges()[0].half_range();
  Claim claim = claim_of(Claim::Kind::relaxation);
  claim.weights = {static_cast<float>(half_range * factors.b->norm() / a_norm)};
  if (factors.summed) {
    for (const double entry : {(*factors.a)(0, 0), (*factors.a)(0, 1), a_norm}) {
      claim.diagonal.push_back(static_cast<float>(std::abs(entry)));
    }
  }
  return claim;
}

/// Its one Jacobian other than 0 is (5, 12)' (3, -4).
Network rank_one_network(double scale = 1) {
  return make_network(Matrix{{3, -4}}, Vector::Zero(1), Matrix{{5 * scale}, {12 * scale}});
}

TEST(CheckerNorms, TriangleAndRelaxationMeetEachNormAtAnyScale) {
  const std::vector<std::pair<Norm, std::vector<double>>> cases = {
      {Norm::l2, {65}}, {Norm::linf, {35, 84}}, {Norm::l1, {51, 68}}};
  for (const double scale : {1.0, 0x1p-700, 0x1p700}) {
    for (const auto& [norm, truths] : cases) {
      Prover prover(rank_one_network(scale), make_question({}, norm));
      ASSERT_EQ(prover.checker.tasks().size(), truths.size());
      for (size_t task = 0; task < truths.size(); ++task) {
        prover.start(task);
        prover.expect_threshold(rank_one_claim(prover), truths[task] * scale);
        prover.expect_threshold(claim_of(Claim::Kind::triangle), truths[task] * scale);
      }
      EXPECT_GE(prover.checker.bracket().upper(), truths.back() * scale);
      EXPECT_LE(prover.checker.bracket().upper(), truths.back() * scale * kJustOver);
    }
  }
}

TEST(CheckerNorms, RelaxationBeatsTheTriangleInequality) {
  // |x| + |y| has the constant sqrt(2).
  Prover prover(make_network(Matrix{{1, 0}, {0, 1}}, Vector::Zero(2), Matrix{{1, 1}}, "abs"), {});
  prover.expect_threshold(claim_of(Claim::Kind::triangle), 2);
  Claim claim = claim_of(Claim::Kind::relaxation);
  claim.weights.assign(2, static_cast<float>(prover.checker.tree_scale(std::sqrt(2))));
  EXPECT_FALSE(prover.proves(claim, std::sqrt(2) * kJustUnder));
  EXPECT_TRUE(prover.proves(claim, std::sqrt(2) * (1 + 1e-6)));
}

TEST(CheckerNorms, MalformedRelaxationsProveNothing) {
  using Limits = std::numeric_limits<float>;
  for (const Norm norm : support::kNorms) {
    Prover prover(rank_one_network(), make_question({}, norm));
    const Claim good = rank_one_claim(prover);
    std::vector<Claim> bad(4, good);
    bad[0].weights.clear();
    bad[1].weights.push_back(1);
    bad[2].diagonal.push_back(1);
    bad[3].normal = {1e-9, 0};
    for (const float value : {0.0F, -1.0F, Limits::quiet_NaN(), Limits::infinity()}) {
      bad.emplace_back(good).weights = {value};
      bad.emplace_back(good).diagonal = {1, value, 1};
    }
    // A good claim goes between, so that no cached matrix can stand in for a bad one's.
    for (size_t i = 0; i < bad.size(); ++i) {
      EXPECT_TRUE(prover.proves(good, 1000));
      EXPECT_FALSE(prover.proves(bad[i], 1000)) << i;
    }
  }
}

TEST(CheckerNorms, RandomRelaxationsNeverGoUnderTheConstant) {
  int tight = 0;
  const int cases = support::case_count(210);
  for (int seed = 0; seed < cases && !HasFailure(); ++seed) {
    Random random(seed, 700);
    const Network network = support::random_network(random, static_cast<support::Family>(seed % 7));
    Question question = support::random_question(random, network, Domain::Kind::ball);
    question.norm = support::kNorms[seed % 3];
    Prover prover(network, question);
    const auto draw = [&] { return static_cast<float>(std::exp2(random.normal() - 2)); };
    for (size_t task = 0; task < prover.checker.tasks().size(); ++task) {
      prover.start(task);
      const Factors& factors = prover.cursor.task().factors;
      Claim claim = claim_of(Claim::Kind::relaxation);
      claim.weights.resize(
          std::ranges::count_if(prover.cursor.region().ridges(), &RidgeState::free));
      claim.diagonal.resize(factors.summed ? factors.a_size() + 1 : 0);
      claim.bound = 1e4;
      for (int attempt = 0; attempt < 100; ++attempt) {
        std::ranges::generate(claim.weights, draw);
        std::ranges::generate(claim.diagonal, draw);
        while (claim.bound > 1e-9 && prover.cursor.prove(claim, claim.bound)) {
          claim.bound *= 0.95;
        }
      }
    }
    const double upper = prover.checker.bracket().upper();
    const support::Enumeration truth(network, question);
    EXPECT_LE(truth.compare(question.norm, upper), 0) << support::case_text(network, question);
    tight += truth.compare(question.norm, upper / 2) > 0 ? 1 : 0;
  }
  EXPECT_GT(tight, cases / 2) << "the bounds are too loose to test anything";
}

TEST(CheckerSmooth, ALevelSplitNarrowsTheSlope) {
  Prover prover(make_network(Matrix{{2}}, Vector{{-1}}, Matrix{{3}}, "tanh"), {});
  prover.expect_threshold(claim_of(Claim::Kind::triangle), 6);
  prover.enter({.value = 1, .kind = Split::Kind::level}, 1);
  prover.expect_threshold(claim_of(Claim::Kind::triangle), 6 / std::pow(std::cosh(1), 2));
}

// On the unit circle relu(x - 0.6) has the constant 0.8 in both metrics, and 1 on the disc.
Network cap_network() { return relu_sum(Matrix{{1, 0}}, Vector{{0.6}}); }

TEST(CheckerSphere, ANormalBoundsTheSlopeAlongTheSphere) {
  Prover prover(cap_network(), make_question(Domain::sphere(), Norm::l2, Metric::geodesic));
  prover.enter(kink_of(0), 1);
  const double size = std::sqrt(prover.checker.tree_scale(1) / 0.8);
  Claim claim = claim_of(Claim::Kind::relaxation, {{kFirstCut, size}});
  prover.expect_threshold(claim, 1);
  claim.normal = {-size, 0};
  prover.expect_threshold(claim, 0.8);
  claim.multipliers.clear();
  EXPECT_FALSE(prover.proves(claim, 0.999));

  Prover chord(cap_network(), make_question(Domain::sphere()));
  chord.enter(kink_of(0), 1);
  claim.multipliers = {{kFirstCut, size}};
  EXPECT_FALSE(chord.proves(claim, 0.999));
}

TEST(CheckerSphere, TheConeBoundsTheChordConstant) {
  for (const double level : {0.0, 0.25}) {
    Prover prover(cap_network(), make_question(Domain::sphere()));
    const double unit = prover.checker.tree_scale(1);
    prover.expect_threshold(claim_of(Claim::Kind::triangle), 1);
    EXPECT_FALSE(prover.proves(claim_of(Claim::Kind::cone), 100)) << "wrong goal";
    prover.checker.set_cone_level(Vector{{level * unit}});
    prover.start(1);
    EXPECT_FALSE(prover.proves(claim_of(Claim::Kind::cone), 100)) << "a ridge is free";
    EXPECT_FALSE(prover.proves(claim_of(Claim::Kind::triangle), 100)) << "wrong goal";
    prover.enter(kink_of(0), 0);
    EXPECT_TRUE(prover.proves(claim_of(Claim::Kind::cone), level + 1e-6));
    prover.go_to_upper_side();
    // On the cap the cone's gradient is (1, 0) - offset (x, y), which is longest at x = 0.6.
    const double offset = 0.6 + level;
    const double truth = std::hypot(0.8, level);
    prover.expect_threshold(claim_of(Claim::Kind::cone), 1 + offset);
    prover.expect_threshold(claim_of(Claim::Kind::cone, {{kFirstCut, offset * unit * unit}}),
                            truth);
    EXPECT_NEAR(prover.checker.bracket().upper(), truth, 1e-9);
  }
}

TEST(CheckerSphere, ABoxInsideTheBallIsEmptyOnlyOnTheSphere) {
  const auto empty = [](Metric metric, double half_width) {
    Prover prover(cap_network(), make_question(Domain::sphere(), Norm::l2, metric));
    for (const std::int32_t k : {0, 1}) {
      prover.enter({.value = half_width, .index = k, .kind = Split::Kind::coordinate}, 0);
      prover.enter({.value = -half_width, .index = k, .kind = Split::Kind::coordinate}, 1);
    }
    return prover.proves(claim_of(Claim::Kind::empty), 0);
  };
  EXPECT_TRUE(empty(Metric::geodesic, std::sqrt(0.5) / kJustOver));
  EXPECT_FALSE(empty(Metric::geodesic, std::sqrt(0.5) / kJustUnder));
  EXPECT_FALSE(empty(Metric::chord, 0.5));
}

/// Whether the multipliers rule out the cell above every kink.
bool top_cell_is_empty(const Network& network, const Domain& domain,
                       const std::vector<Multiplier>& multipliers) {
  Prover prover(network, make_question(domain));
  for (std::int32_t ridge = 0; ridge < network.width(); ++ridge) {
    prover.enter(kink_of(ridge), 1);
  }
  return prover.proves(claim_of(Claim::Kind::empty, multipliers), 0);
}

/// The cell shrinks to a point as the argument falls to `touching`.
template <typename IsEmpty>
void expect_empty_up_to(double touching, const IsEmpty& is_empty) {
  EXPECT_TRUE(is_empty(touching * 0.9));
  EXPECT_TRUE(is_empty(touching));
  EXPECT_FALSE(is_empty(std::nextafter(touching, 100)));
  EXPECT_FALSE(is_empty(touching * 1.1));
}

TEST(CheckerEmptiness, IsExactOnABall) {
  expect_empty_up_to(5, [](double radius) {
    return top_cell_is_empty(relu_sum(Matrix{{1, 0}, {0, 1}}, Vector{{4, 2}}),
                             Domain::ball(radius, Vector{{1, -2}}),
                             {{kFirstCut, 3}, {kFirstCut + 1, 4}});
  });
}

TEST(CheckerEmptiness, IsExactOnABox) {
  expect_empty_up_to(1, [](double right) {
    return top_cell_is_empty(relu_sum(Matrix{{1, 1}, {1, -1}}, Vector{{1, 1}}),
                             Domain::box(Vector{{-1, -1}}, Vector{{right, 1}}),
                             {{1, 2}, {kFirstCut, 1}, {kFirstCut + 1, 1}});
  });
}

TEST(CheckerEmptiness, IsExactOnTheWholeSpace) {
  expect_empty_up_to(2, [](double sum) {
    return top_cell_is_empty(relu_sum(Matrix{{1, 0}, {0, 1}, {-1, -1}}, Vector{{1, 1, -sum}}), {},
                             {{kFirstCut, 1}, {kFirstCut + 1, 1}, {kFirstCut + 2, 1}});
  });
}

TEST(CheckerEmptiness, SeesACellFarFromTheOrigin) {
  // The two half-planes meet beyond y = 2^50.
  EXPECT_FALSE(top_cell_is_empty(relu_sum(Matrix{{1, 0}, {-1, 0x1p-50}}, Vector{{1, 0}}), {},
                                 {{kFirstCut - 2, 1}, {kFirstCut, 1}, {kFirstCut + 1, 1}}));
}

TEST(CheckerTree, HasABoundOnlyOnceEveryLeafHasOne) {
  Prover prover(rank_one_network(), {});
  prover.enter(kink_of(0), 0);
  EXPECT_TRUE(prover.proves(claim_of(Claim::Kind::triangle), 1e-9));
  EXPECT_EQ(prover.checker.root(0)->subtree_bound(), kUnproved);
  prover.go_to_upper_side();
  prover.expect_threshold(claim_of(Claim::Kind::triangle), 65);
  prover.checker.offer_witness({Vector{{0, 0}}, Vector{{3, -4}}});
  prover.checker.offer_witness({Vector{{0, 0}}, Vector{{1, 0}}});
  const Bracket bracket = verify(prover.network, prover.checker.certificate()).bracket;
  EXPECT_EQ(bracket.lower(), 65);
  EXPECT_GE(bracket.upper(), 65);
  EXPECT_LE(bracket.upper(), 65 * kJustOver);
}

TEST(CheckerTree, RulesOutOnlyAnEmptySide) {
  Prover prover(relu_sum(Matrix{{1, 0}, {0, 1}}, Vector{{3, 4}}), make_question(Domain::ball(5)));
  prover.enter(kink_of(0), 1);
  const Claim claim = claim_of(Claim::Kind::empty, {{kFirstCut, 3}, {kFirstCut + 1, 4}});
  const Node* before = prover.cursor.node();
  EXPECT_FALSE(prover.cursor.rule_out(kink_of(1), 0, claim));
  EXPECT_EQ(prover.cursor.node(), before);
  prover.expect_threshold(claim_of(Claim::Kind::triangle), std::sqrt(1.25) + 0.5);
  EXPECT_TRUE(prover.cursor.rule_out(kink_of(1), 1, claim));
  prover.expect_threshold(claim_of(Claim::Kind::triangle), 1);
}

TEST(CheckerTree, RefusesSplitsThatDoNotFit) {
  Prover prover(cap_network(), make_question(Domain::box(-1, 1)));
  const std::vector<Split> splits = {kink_of(-1),
                                     kink_of(1),
                                     {.kink = 1},
                                     {.kind = Split::Kind::level},
                                     {.value = 1, .kind = Split::Kind::chart},
                                     {.value = 1, .kind = Split::Kind::coordinate},
                                     {.value = std::nan(""), .kind = Split::Kind::coordinate},
                                     {.value = 1, .index = 2, .kind = Split::Kind::coordinate},
                                     {.index = 3, .kind = Split::Kind::coordinate}};
  for (const Split& split : splits) {
    EXPECT_THROW(prover.cursor.split(split), std::logic_error);
  }
}

}  // namespace
}  // namespace kinkbound::proof
