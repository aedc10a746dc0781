// Another way to write the same function has the same constant and the same kinks.
#include <gtest/gtest.h>

#include "support/brackets.hpp"

namespace kinkbound::support {
namespace {

/// `rewrite` must keep the function of a ReLU network with weights on a grid, with no rounding.
void expect_invariant(void (*rewrite)(Random&, Network&)) {
  constexpr std::array kKinds = {Domain::Kind::all, Domain::Kind::ball, Domain::Kind::box};
  for (int seed = 0; seed < case_count(45); ++seed) {
    Random random(seed, 200);
    const Index inputs = 2 + random.below(4);
    Network network = grid_network(random, inputs, 10, 1 + random.below(3));
    Question question = random_question(random, network, kKinds[seed % 3]);
    question.norm = kNorms[seed / 3 % 3];
    const CertifyResult before = certify(network, options_for(question));
    ASSERT_TRUE(is_closed(before)) << case_text(network, question);
    rewrite(random, network);
    const CertifyResult after = certify(network, options_for(question));
    ASSERT_TRUE(overlap(before, after)) << case_text(network, question);
    ASSERT_TRUE(is_closed(after)) << case_text(network, question);
    ASSERT_EQ(before.kinks, after.kinks) << case_text(network, question);
  }
}

void append_unit(Network& network, const Vector& row, double bias, const Vector& output) {
  const Index unit = network.width();
  network.hidden_weight.conservativeResize(unit + 1, Eigen::NoChange);
  network.hidden_bias.conservativeResize(unit + 1);
  network.output_weight.conservativeResize(Eigen::NoChange, unit + 1);
  network.hidden_weight.row(unit) = row.transpose();
  network.hidden_bias[unit] = bias;
  network.output_weight.col(unit) = output;
}

TEST(Invariance, UnderRescalingUnits) {
  expect_invariant([](Random& random, Network& network) {
    for (Index unit = 0; unit < network.width(); ++unit) {
      const double factor = std::ldexp(1, static_cast<int>(random.below(1201)) - 600);
      network.hidden_weight.row(unit) *= factor;
      network.hidden_bias[unit] *= factor;
      network.output_weight.col(unit) /= factor;
    }
  });
}

TEST(Invariance, UnderPermutingUnits) {
  expect_invariant([](Random& random, Network& network) {
    for (Index unit = 1; unit < network.width(); ++unit) {
      const Index other = random.below(unit);
      network.hidden_weight.row(unit).swap(network.hidden_weight.row(other));
      std::swap(network.hidden_bias[unit], network.hidden_bias[other]);
      network.output_weight.col(unit).swap(network.output_weight.col(other));
    }
  });
}

// c relu(z) = (c - 3 e) relu(z) + e relu(3 z), with parts far larger than their sum.
TEST(Invariance, UnderSplittingUnits) {
  expect_invariant([](Random& random, Network& network) {
    for (Index unit = network.width() - 1; unit >= 0; --unit) {
      const Vector part = 1e6 * grid_matrix(random, network.outputs(), 1);
      append_unit(network, 3 * network.hidden_weight.row(unit).transpose(),
                  3 * network.hidden_bias[unit], part);
      network.output_weight.col(unit) -= 3 * part;
    }
  });
}

// relu(z) = relu(-z) + z.
TEST(Invariance, UnderFlippingUnits) {
  expect_invariant([](Random& random, Network& network) {
    network.skip = Matrix::Zero(network.outputs(), network.inputs());
    for (Index unit = 0; unit < network.width(); ++unit) {
      if (random.below(2) == 0) {
        network.skip += network.output_weight.col(unit) * network.hidden_weight.row(unit);
        network.output_bias += network.output_weight.col(unit) * network.hidden_bias[unit];
        network.hidden_weight.row(unit) *= -1;
        network.hidden_bias[unit] *= -1;
      }
    }
  });
}

TEST(Invariance, UnderAddingUnitsThatDoNothing) {
  expect_invariant([](Random& random, Network& network) {
    const Vector row = grid_matrix(random, network.inputs(), 1);
    const Vector output = 1e9 * grid_matrix(random, network.outputs(), 1);
    append_unit(network, row, 0.25, output);
    append_unit(network, 2 * row, 0.5, -output / 2);
    append_unit(network, row, -1, 0 * output);
    append_unit(network, 0 * row, 0, output);
  });
}

// relu(z) = (|z| + z) / 2.
TEST(Invariance, UnderRewritingWithOtherActivations) {
  expect_invariant([](Random& /*random*/, Network& network) {
    const Index width = network.width();
    network.output_weight /= 2;
    for (Index unit = 0; unit < width; ++unit) {
      append_unit(network, network.hidden_weight.row(unit).transpose(), network.hidden_bias[unit],
                  network.output_weight.col(unit));
    }
    network.activations.assign(width, Activation::named("abs"));
    network.activations.resize(2 * width, Activation::named("identity"));
  });
}

}  // namespace
}  // namespace kinkbound::support
