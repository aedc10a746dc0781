#include "model/ridge/kink_form.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "model/question.hpp"
#include "model/ridge/ridge_form.hpp"
#include "support/networks.hpp"
#include "support/slopes.hpp"

namespace kinkbound {
namespace {

using support::make_network;
using support::make_question;

KinkForm form_of(const Network& network, const Question& question = {}) {
  return kink_form(network, checked_question(network, question));
}

/// "first slope | threshold: jump | ...", for the first chosen output.
std::string profile_text(const Direction& direction) {
  std::string text = direction.first_slope[0].get_str();
  for (const Kink& kink : direction.kinks) {
    text += " | " + kink.threshold.get_str() + ": " + kink.jump[0].get_str();
  }
  return text;
}

std::string only_profile(const Network& network, const Question& question = {}) {
  const KinkForm form = form_of(network, question);
  return form.directions.size() == 1 ? profile_text(form.directions[0]) : "not one direction";
}

TEST(KinkForm, MergesUnitsOnOneHyperplane) {
  // With z = x + 2y: relu(z - 1) + 2 relu(3z - 3) + 4 relu(1/2 - z/2) + relu(3z - 1).
  const Network network = make_network(Matrix{{1, 2}, {3, 6}, {-0.5, -1}, {3, 6}},
                                       Vector{{-1, -3, 0.5, -1}}, Matrix{{1, 2, 4, 1}});
  EXPECT_EQ(only_profile(network), "-2 | 1/3: 3 | 1: 9");
}

TEST(KinkForm, DropsAKinkOnlyIfItCancelsExactlyInEveryChosenOutput) {
  const double nearly_one = std::nextafter(1, 2);
  const Network network = make_network(Matrix{{1, 2}, {-1, -2}}, Vector{{5, -5}},
                                       Matrix{{1, -1}, {1, -nearly_one}, {3, 1}, {1, 3}});
  Question question;
  EXPECT_EQ(form_of(network, question).kink_count(), 1);
  question.output = 0;
  EXPECT_EQ(only_profile(network, question), "1");
  question.output = 1;
  EXPECT_EQ(form_of(network, question).kink_count(), 1);
  question.output.reset();
  question.margin = {2, 3};
  EXPECT_EQ(only_profile(network, question), "2");
}

TEST(KinkForm, KeepsApartWhatOnlyRoundingWouldMerge) {
  // 3 * 0.1 rounds, so neither the second row nor the second bias is three times the first.
  const Matrix output{{3, -1}};
  EXPECT_EQ(form_of(make_network(Matrix{{1, 0.1}, {3, 3 * 0.1}}, Vector::Zero(2), output))
                .directions.size(),
            2);
  EXPECT_EQ(form_of(make_network(Matrix{{1}, {3}}, Vector{{0.1, 3 * 0.1}}, output)).kink_count(),
            2);
}

TEST(KinkForm, LeavesOutDeadUnits) {
  const Network network =
      make_network(Matrix{{0, 0}, {1, 0}, {0, 1}}, Vector{{1, 1, 1}}, Matrix{{1, 0, 1}, {1, 0, 0}});
  const KinkForm form = form_of(network);
  ASSERT_EQ(form.directions.size(), 1);
  EXPECT_EQ(form.directions[0].units, std::vector<Index>{2});
  Question second;
  second.output = 1;
  EXPECT_TRUE(form_of(network, second).directions.empty());
}

TEST(KinkForm, AKinkThatOnlyTouchesTheDomainIsASlope) {
  struct Case {
    Domain domain;
    double low;
    double high;
  };
  // The range of 3x - 4y on each domain.
  for (const Case& range :
       {Case{Domain::ball(2, Vector{{1, 0}}), -7, 13},
        Case{Domain::box(Vector{{0, -1}}, Vector{{1, 2}}), -8, 7}, Case{Domain::sphere(), -5, 5}}) {
    const auto profile = [&](double threshold) {
      return only_profile(make_network(Matrix{{3, -4}}, Vector{{-threshold}}, Matrix{{2}}),
                          make_question(range.domain));
    };
    EXPECT_EQ(profile(range.low), "2");
    EXPECT_EQ(profile(range.high), "0");
    for (const double inside : {std::nextafter(range.low, 0), std::nextafter(range.high, 0)}) {
      EXPECT_EQ(profile(inside), "0 | " + Rational(inside).get_str() + ": 2");
    }
  }
}

TEST(KinkForm, FixedInputsJoinTheBiases) {
  // At y = 2: relu(x + 2) + relu(2x - 2) and a constant.
  const Network network =
      make_network(Matrix{{1, 1}, {2, -1}, {0, 5}}, Vector::Zero(3), Matrix{{1, 1, 1}});
  const Question question = make_question(Domain::box(Vector{{-3, 2}}, Vector{{3, 2}}));
  EXPECT_EQ(form_of(network, question).free_inputs, std::vector<Index>{0});
  EXPECT_EQ(only_profile(network, question), "0 | -2: 1 | 1: 2");
}

TEST(KinkForm, ReadsEveryPieceOfAnActivation) {
  const auto profile = [](const char* activation) {
    return only_profile(make_network(Matrix{{2}}, Vector{{1}}, Matrix{{3}}, activation));
  };
  EXPECT_EQ(profile("identity"), "3");
  EXPECT_EQ(profile("abs"), "-3 | -1: 6");
  EXPECT_EQ(profile("relu6"), "0 | -1: 3 | 5: -3");
  EXPECT_EQ(profile("pwl:0,1:2,2,-1:7"), "6 | 0: -9");
}

TEST(KinkForm, MergesSmoothUnitsOnlyIfTheyAreEqual) {
  const KinkForm form = form_of(make_network(
      Matrix{{1}, {1}, {2}, {2}, {1}}, Vector{{0, 0, 0, 0, 1}}, Matrix{{1, 2, 1, -1, 5}}, "tanh"));
  ASSERT_EQ(form.smooth_terms.size(), 2);
  EXPECT_EQ(form.smooth_terms[0].units, (std::vector<Index>{0, 1}));
  EXPECT_EQ(form.smooth_terms[0].output[0], 3);
  EXPECT_EQ(form.smooth_terms[1].output[0], 5);
}

double chosen_value(const Matrix& columns, const Question& question, Index output, Index column) {
  return question.margin
             ? columns(question.margin->first, column) - columns(question.margin->second, column)
             : columns(question.output.value_or(output), column);
}

double free_dot(const Matrix& rows, Index row, const std::vector<Index>& free, const Vector& x) {
  double sum = 0;
  for (Index k = 0; k < std::ssize(free); ++k) {
    sum += rows(row, k) * x[free[k]];
  }
  return sum;
}

/// One chosen output at `x`, up to a constant.
double kink_form_value(const Network& network, const Question& question, const KinkForm& form,
                       Index output, const Vector& x) {
  double value = 0;
  for (Index k = 0; k < network.skip.cols(); ++k) {
    value += chosen_value(network.skip, question, output, k) * x[k];
  }
  for (const Direction& direction : form.directions) {
    const Index unit = direction.units[0];
    const auto entry = [&](const ExactVector& vector) {
      return direction.factored ? vector[0].get_d() * network.output_weight(output, unit)
                                : vector[output].get_d();
    };
    const double z = free_dot(form.rows(network), unit, form.free_inputs, x);
    value += entry(direction.first_slope) * z;
    for (const Kink& kink : direction.kinks) {
      value += entry(kink.jump) * std::max(z - kink.threshold.get_d(), 0.0);
    }
  }
  return value;
}

double ridge_form_value(const RidgeForm& form, Index output, const Vector& x) {
  double value = form.skip.size() > 0 ? free_dot(form.skip, output, form.free_inputs, x) : 0;
  for (Index j = 0; j < form.size(); ++j) {
    const Ridge& ridge = form.ridges[j];
    const double z = free_dot(form.rows, j, form.free_inputs, x);
    double height = ridge.slopes[0] * z;
    for (size_t k = 0; k < ridge.thresholds.size(); ++k) {
      height +=
          (ridge.slopes[k + 1] - ridge.slopes[k]) * std::max(z - ridge.thresholds[k].near, 0.0);
    }
    value += form.outputs(j, output) * height;
  }
  return std::ldexp(value, form.exponent);
}

void expect_same_changes(Random& random, const Network& network, const Question& question) {
  const KinkForm kinks = kink_form(network, question);
  const RidgeForm ridges = ridge_form(network, question);
  std::vector<Vector> points;
  Matrix inputs(6, network.inputs());
  for (Index i = 0; i < inputs.rows(); ++i) {
    Vector x(network.inputs());
    random.fill_normal(x);
    inputs.row(i) = points.emplace_back(support::pulled_into(question.domain, 2 * x));
  }
  const Matrix values = evaluate(network, inputs).transpose();
  for (Index output = 0; output < ridges.output_count(); ++output) {
    const auto offsets = [&](Index i) {
      const double value = chosen_value(values, question, output, i);
      return std::pair(value - kink_form_value(network, question, kinks, output, points[i]),
                       value - ridge_form_value(ridges, output, points[i]));
    };
    for (Index i = 1; i < inputs.rows(); ++i) {
      EXPECT_NEAR(offsets(i).first, offsets(0).first, 1e-10);
      EXPECT_NEAR(offsets(i).second, offsets(0).second, 1e-10);
    }
  }
}

TEST(CanonicalForms, DifferFromTheNetworkByAConstantOnTheDomain) {
  constexpr std::array kKinds = {Domain::Kind::all, Domain::Kind::ball, Domain::Kind::box};
  for (int seed = 0; seed < support::case_count(840) && !HasFailure(); ++seed) {
    Random random(seed, 710);
    const Network network = support::random_network(random, static_cast<support::Family>(seed % 7));
    Question question = support::random_question(random, network, kKinds[seed % 3]);
    if (seed % 4 == 0 && network.inputs() > 1) {
      question.domain = Domain::sphere();
    }
    question = checked_question(network, question);
    SCOPED_TRACE(support::case_text(network, question));
    expect_same_changes(random, network, question);
  }
}

}  // namespace
}  // namespace kinkbound
