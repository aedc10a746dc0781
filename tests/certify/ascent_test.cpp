// The witness search of deep networks, on slopes that are known.
#include <gtest/gtest.h>

#include "certify/graph/ascent_node.hpp"
#include "support/brackets.hpp"
#include "support/graphs.hpp"

namespace kinkbound::support {
namespace {

TEST(AscentNode, FollowsEveryActivation) {
  for (const char* name :
       {"relu", "leaky_relu:0.1", "abs", "relu6", "hardsigmoid", "tanh", "sigmoid", "softsign",
        "gelu", "gelu_tanh", "silu", "softplus", "elu:0.5", "sin"}) {
    const Activation activation = Activation::named(name);
    const GraphNode node{{}, Vector::Zero(200), {activation}, ""};
    const auto steps = AscentNode<float>::make(node);
    const FloatMatrix points = FloatVector::LinSpaced(200, -40.1, 39.8).array().cube() / 1000;
    FloatMatrix values = points;
    FloatMatrix slopes = FloatMatrix::Ones(200, 1);
    steps->activate(values, {});
    steps->push_tangents(slopes, false);
    for (Index j = 0; j < 200; ++j) {
      EXPECT_NEAR(values(j, 0), activation(points(j, 0)), 1e-3) << name;
      EXPECT_NEAR(slopes(j, 0), activation.slope(points(j, 0)), 2e-3) << name;
    }
  }
}

// All 96 units are on only where the first 48
// lie from 0 to 1 / 8. No sample would find that.
TEST(Ascent, FindsTheOneCellInWhichEveryUnitIsOn) {
  constexpr Index kWidth = 48;
  Random random(2320);
  const Matrix first = grid_matrix(random, kWidth, 2 * kWidth);
  const Graph graph =
      make_chain({{first, grid_matrix(random, kWidth, 1)},
                  {-Matrix::Identity(kWidth, kWidth), Vector::Constant(kWidth, 0.125)},
                  {Matrix::Ones(1, kWidth), Vector::Zero(1)}});
  CertifyOptions options;
  options.quick = true;
  EXPECT_GT(certify(graph, options).bracket.lower(), 0.9 * first.colwise().sum().norm());
}

}  // namespace
}  // namespace kinkbound::support
