#include "proof/witness/witness_slope.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numbers>

#include "base/parallel.hpp"
#include "base/random.hpp"
#include "kinkbound/error.hpp"
#include "model/question.hpp"
#include "proof/witness/enclose.hpp"

namespace kinkbound::proof {
namespace {

Vector plane_point(double first, double second) { return Vector{{first, second}}; }

/// outer * activation(inner * x[0] + bias), of two inputs.
Network one_unit_network(const char* activation, double inner = 1, double outer = 1,
                         double bias = 0) {
  return {Matrix{{inner, 0}},
          Vector::Constant(1, bias),
          Matrix::Constant(1, 1, outer),
          Vector::Zero(1),
          {},
          {Activation::named(activation)}};
}

Network mixed_network(Random& random, Index inputs, Index width) {
  const std::vector<const char*> names = {"relu", "relu6",   "hardsigmoid", "leaky_relu:0.3",
                                          "tanh", "sigmoid", "gelu",        "gelu_tanh",
                                          "silu", "elu:-2",  "softplus",    "pwl::0.5:3"};
  Network network{
      Matrix(width, inputs), Vector(width), Matrix(3, width), Vector(3), Matrix(3, inputs), {}};
  random.fill_normal(network.hidden_weight);
  random.fill_normal(network.hidden_bias);
  random.fill_normal(network.output_weight);
  random.fill_normal(network.output_bias);
  random.fill_normal(network.skip);
  for (Index unit = 0; unit < width; ++unit) {
    network.activations.push_back(Activation::named(names[random.below(std::ssize(names))]));
  }
  return network;
}

Question question_on(const Domain& domain, Norm norm = Norm::l2, Metric metric = Metric::chord) {
  Question question;
  question.domain = domain;
  question.norm = norm;
  question.metric = metric;
  return question;
}

double proved_slope(const Network& network, const Question& question, const Vector& x,
                    const Vector& y) {
  return witness_slope(network, checked_question(network, question), {x, y});
}

double float_slope(const Network& network, const Question& question, const Vector& x,
                   const Vector& y) {
  const auto norm = [&](const Vector& v) {
    if (question.norm == Norm::l2) {
      return v.norm();
    }
    return question.norm == Norm::l1 ? v.cwiseAbs().sum() : v.cwiseAbs().maxCoeff();
  };
  const Vector change =
      (evaluate(network, x.transpose()) - evaluate(network, y.transpose())).transpose();
  double rise = question.output ? std::abs(change[*question.output]) : norm(change);
  if (question.margin) {
    rise = std::abs(change[question.margin->first] - change[question.margin->second]);
  }
  return rise / (question.metric == Metric::geodesic ? std::acos(x.dot(y)) : norm(x - y));
}

TEST(WitnessSlope, AgreesWithFloatingPointOnEveryKindOfQuestion) {
  const std::vector<Question> kinds = {
      question_on(Domain()), question_on(Domain::ball(2), Norm::l1),
      question_on(Domain::box(-1, 1), Norm::linf), question_on(Domain::sphere()),
      question_on(Domain::sphere(), Norm::l2, Metric::geodesic)};
  Random random(3);
  for (int trial = 0; trial < 300; ++trial) {
    const Network network = mixed_network(random, 4, 6);
    Question question = kinds[trial % 5];
    if (trial % 3 == 1) {
      question.output = 1;
    } else if (trial % 3 == 2) {
      question.margin = {2, 0};
    }
    Vector x(4);
    Vector y(4);
    random.fill_normal(x);
    random.fill_normal(y);
    x.normalize();
    y.normalize();
    EXPECT_NEAR(proved_slope(network, question, x, y), float_slope(network, question, x, y), 1e-11)
        << trial;
  }
}

TEST(WitnessSlope, IsTheExactSlopeRoundedDown) {
  const Network relu = one_unit_network("relu");
  EXPECT_EQ(proved_slope(relu, {}, plane_point(1, 0), plane_point(3, 0)), 1);
  // The doubles nearest to 1/10, sqrt(1/2) and 2/pi are all above them.
  for (const Norm norm : {Norm::l2, Norm::l1, Norm::linf}) {
    EXPECT_EQ(proved_slope(relu, question_on({}, norm), plane_point(1, 0), plane_point(-9, 0)),
              std::nextafter(0.1, 0));
  }
  EXPECT_EQ(proved_slope(relu, {}, plane_point(0, 0), plane_point(1, 1)),
            std::nextafter(std::sqrt(0.5), 0));
  const Question arc = question_on(Domain::sphere(), Norm::l2, Metric::geodesic);
  EXPECT_EQ(proved_slope(relu, arc, plane_point(1, 0), plane_point(0, 1)),
            std::nextafter(2 * std::numbers::inv_pi, 0));
  EXPECT_EQ(proved_slope(relu, arc, plane_point(1, 0), plane_point(-1, 0)),
            std::nextafter(std::numbers::inv_pi, 0));
}

TEST(WitnessSlope, SurvivesExtremeScales) {
  const Vector x = plane_point(1, 0);
  const Vector y = plane_point(2, 0);
  EXPECT_EQ(proved_slope(one_unit_network("relu", 0x1p-600, 0x1p600, 1), {}, x, y), 1);
  EXPECT_EQ(proved_slope(one_unit_network("relu", 0x1p600, 0x1p300), {}, x, y), 0x1p900);
  EXPECT_EQ(proved_slope(one_unit_network("relu", 0x1p-600, 0x1p-600), {}, x, y), 0);
  EXPECT_EQ(proved_slope(one_unit_network("relu", 0x1p600, 0x1p600), {}, x, y),
            std::numeric_limits<double>::max());
  for (const char* name : {"tanh", "sigmoid", "gelu", "gelu_tanh", "silu", "softplus", "elu"}) {
    const Activation activation = Activation::named(name);
    EXPECT_NEAR(proved_slope(one_unit_network(name, 0x1p-600, 0x1p600, -1), {}, x, y),
                std::abs(activation.slope(-1)), 1e-14);
    EXPECT_NEAR(proved_slope(one_unit_network(name, 0x1p600, 0x1p-600), {}, x, y),
                activation.slope(100), 1e-14);
    EXPECT_EQ(proved_slope(one_unit_network(name, -0x1p600, 0x1p-600), {}, x, y), 0);
  }
}

TEST(WitnessSlope, StaysUnderASlopeThatRoundsToItsLimit) {
  const double slope =
      proved_slope(one_unit_network("tanh"), {}, plane_point(0, 0), plane_point(1e-30, 0));
  EXPECT_LT(slope, 1);
  EXPECT_GT(slope, 1 - 1e-15);
}

TEST(WitnessSlope, GainsNothingFromPointsJustOffTheSphere) {
  // Between these doubles the slope is nearly 1, but the sphere is almost level there.
  const double slope = proved_slope(one_unit_network("identity"), question_on(Domain::sphere()),
                                    plane_point(1 + 9e-13, 0), plane_point(1 - 9e-13, 1e-15));
  EXPECT_LT(slope, 1e-14);
}

TEST(WitnessSlope, RejectsPointsThatProveNothing) {
  const auto rejected = [](const Domain& domain, const Vector& x) {
    const Network network = one_unit_network("relu");
    const Vector inside = plane_point(1, 0);
    EXPECT_THROW(proved_slope(network, question_on(domain), x, inside), CertificateRejected);
    EXPECT_THROW(proved_slope(network, question_on(domain), inside, x), CertificateRejected);
  };
  rejected({}, Vector());
  rejected({}, Vector::Zero(3));
  rejected({}, plane_point(std::nan(""), 0));
  rejected({}, plane_point(0, std::numeric_limits<double>::infinity()));
  rejected(Domain::ball(1), plane_point(-1, 1e-300));
  rejected(Domain::ball(1, plane_point(1, 0)), plane_point(-1e-300, 0));
  rejected(Domain::box(0, 1), plane_point(-5e-324, 0));
  rejected(Domain::box(plane_point(0, 0), plane_point(1, 0)), plane_point(0.5, 5e-324));
  rejected(Domain::sphere(), plane_point(0, 1 + 2e-12));
  rejected(Domain::sphere(), plane_point(0, 1 - 2e-12));
}

TEST(WitnessSlope, IsZeroBetweenEqualPoints) {
  const Network network = one_unit_network("relu");
  const Vector point = plane_point(1, 0);
  EXPECT_EQ(proved_slope(network, question_on({}), point, plane_point(1, -0.0)), 0);
  EXPECT_EQ(proved_slope(network, question_on(Domain::sphere()), point, plane_point(1 + 1e-13, 0)),
            0);
}

TEST(EncloseOutputs, AgreesWithFloatingPointAndWithMoreBitsOnTwoThreads) {
  Random random(4);
  const Network network = mixed_network(random, 20, 600);
  Vector x(20);
  random.fill_normal(x);
  const Matrix expected = evaluate(network, x.transpose());
  const std::vector<Enclosure> coarse = enclose_outputs(network, ExactPoint(x), 20);
  const ThreadBudget budget(2);
  const std::vector<Enclosure> fine = enclose_outputs(network, ExactPoint(x));
  for (Index k = 0; k < 3; ++k) {
    EXPECT_NEAR(fine[k].center.get_d(), expected(0, k), 1e-10);
    EXPECT_LT(fine[k].radius.get_d(), 1e-30);
    EXPECT_TRUE(abs(fine[k].center - coarse[k].center) <= coarse[k].radius);
  }
}

TEST(EncloseOutputs, IsExactForPiecewiseLinearUnits) {
  const Enclosure output = enclose_outputs(one_unit_network("hardtanh", 0.1, 0.3, 0.2),
                                           ExactPoint(plane_point(3, 1)))[0];
  EXPECT_TRUE(output.center == (Rational(0.1) * 3 + 0.2) * 0.3);
  EXPECT_TRUE(output.radius == 0);
}

}  // namespace
}  // namespace kinkbound::proof
