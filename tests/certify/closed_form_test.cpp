// Networks whose constant is known by hand, and the sphere.
#include <gtest/gtest.h>

#include <cmath>

#include "support/brackets.hpp"
#include "support/slopes.hpp"

namespace kinkbound::support {
namespace {

CertifyResult bracket_on(const Network& network, const Domain& domain = {}, Norm norm = Norm::l2) {
  return certify(network, options_for(make_question(domain, norm)));
}

CertifyResult bracket_on_sphere(const Network& network, Metric metric, double gap) {
  return certify(network, options_for(make_question(Domain::sphere(), Norm::l2, metric), gap));
}

TEST(ClosedForm, APatternWithNoInteriorDoesNotCount) {
  const Network line = make_network(Matrix{{1.0}, {-1.0}}, Vector::Zero(2), Matrix{{1, -1}});
  EXPECT_TRUE(closes_on(bracket_on(line), 1));
  EXPECT_EQ(bracket_on(line).kinks, 0);
  // All three are active only at 0, where the pattern's gradient would be (2, 2).
  const Network star =
      make_network(Matrix{{1, 0}, {0, 1}, {-1, -1}}, Vector::Zero(3), Matrix{{1, 1, -1}});
  EXPECT_TRUE(closes_on(bracket_on(star), std::sqrt(5), 1e-15));
  EXPECT_TRUE(closes_on(bracket_on(star, {}, Norm::linf), 3));
}

TEST(ClosedForm, AThinSteepSlabCounts) {
  const Network needle =
      make_network(Matrix{{3, 4}, {3, 4}}, Vector{{-1, -1 - 1e-9}}, Matrix{{1e4, -1e4}});
  for (const Domain& domain : {Domain(), Domain::ball(1), Domain::box(0, 1)}) {
    EXPECT_TRUE(closes_on(bracket_on(needle, domain), 5e4));
  }
}

// 0.3, 0.6 and 0.9 are not quite three times 0.1, 0.2 and 0.3. Only in the wedge between the two
// planes, about one last digit thick, do the units fail to cancel. No pair of doubles fits inside.
TEST(ClosedForm, ACellThinnerThanTheDoublesGivesHalfItsSlope) {
  const Network network =
      make_network(Matrix{{0.1, 0.2, 0.3}, {0.3, 0.6, 0.9}}, Vector::Zero(2), Matrix{{-3, 1}});
  const double constant = 3 * std::sqrt(0.14);
  const CertifyResult result = certify(network, options_for({}));
  EXPECT_TRUE(contains(result, constant, 1e-12));
  EXPECT_GT(result.bracket.lower(), constant / 2);
}

TEST(ClosedForm, ParallelKinksWithDifferentOutputsClose) {
  const Network network = make_network(Matrix{{-3, 3}, {4, -4}, {3, -3}}, Vector{{3, -3, 2}},
                                       Matrix{{-3, 2, -2}, {0, 0, -1}});
  // With t = x - y, all three units are on for 3/4 < t < 1, where the slopes in t are 11 and -3.
  EXPECT_TRUE(closes_on(certify(network, options_for({})), std::sqrt(2.0 * 130), 1e-15));
}

TEST(ClosedForm, ACellFarFromTheOriginCounts) {
  const Network wedge =
      make_network(Matrix{{1, 0}, {-1, 0x1p-10}}, Vector{{-1, -1}}, Matrix{{1, -1}});
  EXPECT_TRUE(closes_on(bracket_on(wedge, {}, Norm::l1), 2));
  EXPECT_TRUE(closes_on(bracket_on(wedge, Domain::box(-2048, 2048), Norm::l1), 1));
}

TEST(ClosedForm, AKinkThatTouchesTheDomainDoesNotCount) {
  const Network network = make_network(Matrix{{3, 4}}, Vector::Constant(1, -5), Matrix::Ones(1, 1));
  const CertifyResult touching = bracket_on(network, Domain::ball(1));
  EXPECT_TRUE(closes_on(touching, 0));
  EXPECT_EQ(touching.kinks, 0);
  EXPECT_TRUE(closes_on(bracket_on(network, Domain::ball(1.001)), 5));
  const CertifyResult grazing = bracket_on(network, Domain::ball(std::nextafter(1, 2)));
  EXPECT_TRUE(contains(grazing, 5));
}

TEST(ClosedForm, ALinearMapHasItsOperatorNorm) {
  const Network linear =
      make_network(Matrix::Identity(2, 2), Vector::Zero(2), Matrix{{3, 0}, {4, 5}}, "identity");
  EXPECT_TRUE(closes_on(bracket_on(linear), std::sqrt(45), 1e-15));
  EXPECT_TRUE(closes_on(bracket_on(linear, {}, Norm::linf), 9));
  EXPECT_TRUE(closes_on(bracket_on(linear, {}, Norm::l1), 7));
  EXPECT_TRUE(closes_on(bracket_on(linear, Domain::box(Vector{{1, 0}}, Vector{{1, 2}})), 5));
}

TEST(ClosedForm, ASumOfAbsoluteValuesInManyDimensions) {
  const Network sum =
      make_network(Matrix::Identity(36, 36), Vector::Zero(36), Matrix::Ones(1, 36), "abs");
  EXPECT_TRUE(closes_on(bracket_on(sum), 6));
  EXPECT_TRUE(closes_on(bracket_on(sum, {}, Norm::linf), 36));
  EXPECT_TRUE(closes_on(bracket_on(sum, {}, Norm::l1), 1));
}

TEST(ClosedForm, HugeAndTinyConstants) {
  for (const double scale : {0x1p-450, 0x1p450}) {
    const Network network = make_network(scale * Matrix{{3, 4}}, Vector::Constant(1, scale),
                                         scale * Matrix::Ones(1, 1));
    EXPECT_TRUE(closes_on(bracket_on(network), 5 * scale * scale));
  }
}

TEST(ClosedForm, AConstantUnderTheLeastDoubleIsNotCalledZero) {
  const Matrix tiny = Matrix::Constant(1, 1, 0x1p-600);
  CertifyOptions options = options_for({});
  options.quick = true;
  const CertifyResult result = certify(make_network(tiny, Vector::Zero(1), tiny), options);
  EXPECT_EQ(result.bracket.lower(), 0);
  EXPECT_GT(result.bracket.upper(), 0);
}

TEST(OnTheSphere, ACapOfUnitSlopeHasConstantOne) {
  for (const double height : {0.0, 0.5, 0.9, 0.999}) {
    const Network cap = make_network(Matrix{{0, 1, 0, 0}}, Vector::Constant(1, -height),
                                     Matrix::Constant(1, 1, 1 / std::sqrt(1 - height * height)));
    EXPECT_TRUE(closes_on(bracket_on_sphere(cap, Metric::geodesic, 1e-3), 1, 1e-12, 1e-3));
    EXPECT_TRUE(contains(bracket_on_sphere(cap, Metric::chord, 0.2), 1, 1e-12));
  }
}

// Caps of height 3/4 around orthogonal axes do not meet, and each has slope 4 sqrt(1 - 9/16).
TEST(OnTheSphere, SeparatedCapsHaveConstantRootSeven) {
  Matrix axes(10, 5);
  axes << Matrix::Identity(5, 5), Matrix::Identity(5, 5);
  Vector heights(10);
  heights << Vector::Constant(5, 0.75), Vector::Ones(5);
  const Network caps = make_network(axes, -heights, Matrix{{4, -4, -4, 4, 4, -4, 4, 4, -4, -4}});
  const CertifyResult geodesic = bracket_on_sphere(caps, Metric::geodesic, 1e-3);
  EXPECT_TRUE(closes_on(geodesic, std::sqrt(7), 1e-15, 1e-3));
  EXPECT_EQ(geodesic.kinks, 5);
  const CertifyResult chord = bracket_on_sphere(caps, Metric::chord, 0.03);
  EXPECT_TRUE(is_closed(chord, 0.03));
  EXPECT_GE(chord.bracket.upper(), std::sqrt(7));
  EXPECT_LE(chord.bracket.lower(), 2.714);
}

TEST(OnTheSphere, ALinearMapHasItsOperatorNorm) {
  const Network linear =
      make_network(Matrix{{2, 3, 6}}, Vector::Zero(1), Matrix::Ones(1, 1), "identity");
  for (const Metric metric : {Metric::chord, Metric::geodesic}) {
    EXPECT_TRUE(closes_on(bracket_on_sphere(linear, metric, 1e-3), 7, 0, 1e-3));
  }
}

// x + y, less four times its excess over 5/4 in size, is a zigzag whose steepest arcs have slope
// 3 sqrt(2 - 25/16). The ball's constant is over twice that.
TEST(OnTheSphere, OnlyTheTangentialPartOfAGradientCounts) {
  Network zigzag = make_network(Matrix{{1, 1}, {-1, -1}}, Vector{{-1.25, -1.25}}, Matrix{{-4, 4}});
  zigzag.skip = Matrix{{1, 1}};
  EXPECT_TRUE(closes_on(bracket_on_sphere(zigzag, Metric::geodesic, 1e-3), 0.75 * std::sqrt(7),
                        1e-15, 1e-3));
  EXPECT_TRUE(closes_on(bracket_on(zigzag, Domain::ball(1)), std::sqrt(18), 1e-15));
}

TEST(OnTheSphere, TheBracketHoldsSampledSlopes) {
  for (int seed = 0; seed < case_count(80); ++seed) {
    Random random(seed, 300);
    const Index inputs = 2 + random.below(2);
    Network network = grid_network(random, inputs, 1 + seed % 7, seed % 3 == 0 ? 2 : 1);
    network.hidden_bias *= static_cast<double>(random.below(3)) / 2;
    network.activations = {random_kinked_activation(random)};
    const Metric metric = seed % 2 == 0 ? Metric::chord : Metric::geodesic;
    const Question question = make_question(Domain::sphere(), Norm::l2, metric);
    SCOPED_TRACE(case_text(network, question));
    CertifyOptions options = options_for(question, 1e-3);
    // The chord metric's two extensions need not reach its constant.
    const bool closes = metric == Metric::geodesic;
    options.time_limit = closes ? options.time_limit : 0.03;
    const CertifyResult result = certify(network, options);
    ASSERT_GE(result.bracket.upper(), sampled_slope(random, network, question, 500) - 1e-9);
    ASSERT_TRUE(closes ? is_closed(result, 1e-3) : testing::AssertionSuccess());
    const auto& [x, y] = result.bracket.witness();
    ASSERT_NEAR(x.norm(), 1, 1e-12);
    ASSERT_NEAR(y.norm(), 1, 1e-12);
    ASSERT_LE(result.bracket.lower(),
              slope_between(network, question, x, y) + 1e-13 / distance(question, x, y));
  }
}

}  // namespace
}  // namespace kinkbound::support
