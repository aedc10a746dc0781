// Weights whose products overflow may give an infinite bound or a refusal, but never a false bound.
#include <gtest/gtest.h>

#include "kinkbound/diff.hpp"
#include "kinkbound/error.hpp"
#include "kinkbound/gains.hpp"
#include "model/question.hpp"
#include "proof/activations/value_unit.hpp"
#include "proof/diff/crude.hpp"
#include "proof/graph/signed_interval.hpp"
#include "proof/rows/radii.hpp"

namespace kinkbound::proof {
namespace {

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();
const std::vector<const char*> kOverflowActivations{"relu", "abs",  "hardtanh", "leaky_relu:1e10",
                                                    "tanh", "gelu", "elu",      "softplus"};

TEST(Overflow, SignedIntervalsKeepWhatIsUnknown) {
  for (const double sign : {-1, 1}) {
    const Interval product = interval_product({sign, sign}, {kNotANumber, kNotANumber});
    EXPECT_EQ(std::pair(product.low, product.high), std::pair(-kUnproved, kUnproved));
  }
  EXPECT_EQ(signed_sum_above(kUnproved, -kUnproved), kUnproved);
  Interval sum{0, 0};
  add_multiple(sum, 1e300, {1e300, 1e300});
  add_multiple(sum, -1e300, {1e300, 1e300});
  EXPECT_TRUE(sum.low <= 0 && sum.high >= 0);
}

TEST(Overflow, LinesOfUnitsAreNeverNotANumber) {
  for (const char* name : kOverflowActivations) {
    for (const double z : {1e300, -1.7e308, kUnproved, -kUnproved, kNotANumber}) {
      const Activation activation = Activation::named(name);
      const UnitLine line = unit_value_at(activation, z);
      EXPECT_TRUE(std::isfinite(line.value) && std::isfinite(line.slope) && line.error >= 0);
      EXPECT_TRUE(std::isfinite(z) || line.error == kUnproved) << name << " at " << z;
    }
  }
}

/// The lead of class 1 is w a(w x) - w a(w x) + x - 1, which is x - 1 whatever the weight w.
Graph cancelling_units(const char* name, double weight) {
  GraphBuilder builder(1);
  auto hidden = builder.dense(GraphBuilder::input(), Matrix{{weight}, {weight}});
  hidden = builder.activate(hidden, {Activation::named(name)});
  hidden = builder.dense(hidden, Matrix{{weight, -weight}});
  hidden = builder.add(hidden, builder.dense(GraphBuilder::input(), Matrix{{1}}, Vector{{9}}));
  return builder.finish(
      builder.dense(builder.activate(hidden, {Activation()}), Matrix{{1}}, Vector{{-10}}));
}

TEST(Overflow, LinearBoundsProveNoFalseRadius) {
  int proved = 0;
  for (const char* name : kOverflowActivations) {
    for (const double weight : {1e-3, 1e100, 1e154, 1e160, 1e300, 1.7e308}) {
      for (const Norm norm : {Norm::l1, Norm::l2, Norm::linf}) {
        const Graph graph = cancelling_units(name, weight);
        Question question;
        question.norm = norm;
        const Neighbourhood around(checked_question(1, 1, question), 1);
        const LeadProblem shared(graph, around);
        LeadBounds bounds(shared);
        const double row = 0;
        const OutputGap lead{0, -1};
        for (const double radius : {0.5, 1.5, 1e200, 1.7e308}) {
          const bool found = bounds.bound(&row, radius, {&lead, 1}, LeadEffort::tuned)[0] < 0;
          proved += found ? 1 : 0;
          EXPECT_FALSE(found && radius > 1) << name << " with " << weight;
        }
      }
    }
  }
  EXPECT_GE(proved, 21);
}

TEST(Overflow, GainsHoldOrAreRefused) {
  int answered = 0;
  for (const char* name : kOverflowActivations) {
    for (const double weight : {1e-3, 1e100, 1e154, 1e160, 1.7e308}) {
      GainsOptions options;
      options.quick = true;
      options.question.domain = Domain::box(-1e10, 1e10);
      try {
        const Gains found = gains(cancelling_units(name, weight), options).gains;
        EXPECT_TRUE(found.least(0, 0) <= 0 && found.most(0, 0) >= 1) << name << " with " << weight;
        ++answered;
      } catch (const InputError&) {
        EXPECT_GT(weight, 1e100);
      }
    }
  }
  EXPECT_GE(answered, 16);
}

TEST(Overflow, ValueBoundsAreInfiniteAndNotSmall) {
  for (const char* name : kOverflowActivations) {
    for (const double weight : {1e60, 1e160, 1.7e308}) {
      // At x = 1 the second output is about the weight at least.
      const Network network{Matrix{{weight}, {-weight}},
                            Vector::Zero(2),
                            Matrix{{1, 0}, {weight, 0}},
                            Vector::Zero(2),
                            Matrix(),
                            {Activation::named(name)}};
      for (const Norm norm : {Norm::l1, Norm::l2, Norm::linf}) {
        Question question;
        question.norm = norm;
        Network zero = network;
        zero.output_weight.setZero();
        DiffOptions options{.question = question, .time_limit = 0, .run = {}};
        options.question.domain = Domain::box(-1, 1);
        try {
          EXPECT_GE(diff(network, zero, options).largest.value().upper, weight) << name;
        } catch (const InputError&) {
          EXPECT_GT(weight, 1e100) << name;
        }
        EXPECT_GE(slope_by_units(network, question), weight) << name;
      }
    }
  }
}

}  // namespace
}  // namespace kinkbound::proof
