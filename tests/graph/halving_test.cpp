// The Taylor bounds in vector lanes, against Jacobians in float64, on every kernel that can run
// here.
#include <gtest/gtest.h>

#include <Eigen/Eigenvalues>

#include "kinkbound/error.hpp"
#include "model/question.hpp"
#include "proof/decoded.hpp"
#include "proof/graph/box_halving.hpp"
#include "proof/graph/lanes/points.hpp"
#include "proof/tree/region_checker.hpp"
#include "support/brackets.hpp"
#include "support/graphs.hpp"
#include "support/slopes.hpp"

namespace kinkbound::support {
namespace {

namespace lanes = proof::lanes;

constexpr std::array kLaneActivations = {"tanh",    "sigmoid",  "gelu", "gelu_tanh",
                                         "silu",    "softplus", "elu",  "softsign",
                                         "elu:1.7", "elu:-0.3"};

template <lanes::Shape kShape>
void expect_points_within_their_errors(const char* name) {
  const Activation activation = Activation::named(name);
  Random random(70);
  for (int trial = 0; trial < case_count(20'000); ++trial) {
    const double reach = trial % 2 == 0 ? 7 : std::exp2(60 * random.uniform() - 30);
    const auto z = static_cast<float>(reach * (2 * random.uniform() - 1));
    const lanes::Point point =
        lanes::point_at<kShape>(lanes::all(z), static_cast<float>(activation.parameter()));
    const proof::Interval value = proof::smooth_value_at(activation, z);
    const proof::Interval slope = proof::slope_range(activation, {z, z});
    // The enclosures in float64 have widths of their own.
    ASSERT_NEAR(point.value[0], value.low,
                0x1p-24 * point.value_error[0] + 0x1p-50 + value.high - value.low)
        << name << " at " << z;
    ASSERT_NEAR(point.slope[0], slope.low, 0x1p-24 * point.slope_error[0] + 0x1p-50)
        << name << " at " << z;
  }
}

TEST(Halving, ActivationsInFloat32AreWithinTheirErrors) {
  using lanes::Shape;
  expect_points_within_their_errors<Shape::tanh>("tanh");
  expect_points_within_their_errors<Shape::sigmoid>("sigmoid");
  expect_points_within_their_errors<Shape::gelu>("gelu");
  expect_points_within_their_errors<Shape::gelu_tanh>("gelu_tanh");
  expect_points_within_their_errors<Shape::silu>("silu");
  expect_points_within_their_errors<Shape::softplus>("softplus");
  expect_points_within_their_errors<Shape::elu>("elu:1.7");
  expect_points_within_their_errors<Shape::softsign>("softsign");
}

Matrix jacobian_by_chain_rule(const Graph& graph, const Vector& x) {
  // Each node's Jacobian, with its value as one more column.
  std::vector<Matrix> nodes{Matrix::Identity(x.size(), x.size() + 1)};
  nodes[0].rightCols(1) = x;
  for (const GraphNode& node : std::span(graph.nodes()).subspan(1)) {
    Matrix sum = Matrix::Zero(node.size(), x.size() + 1);
    sum.rightCols(1) = node.bias;
    for (const auto& [source, step] : node.terms) {
      step.apply<double>(sum, nodes[source], true);
    }
    for (Index j = 0; j < node.size() && node.has_units(); ++j) {
      const double z = sum(j, x.size());
      sum.row(j) *= node.activation(j).slope(z);
      sum(j, x.size()) = node.activation(j)(z);
    }
    nodes.push_back(std::move(sum));
  }
  return nodes.back().leftCols(x.size());
}

double norm_by_enumeration(const Matrix& matrix, Norm from, Norm into) {
  if (from == Norm::l2 && into == Norm::l2) {
    const Eigen::MatrixXd gram = matrix * matrix.transpose();
    return std::sqrt(gram.selfadjointView<Eigen::Lower>().eigenvalues().maxCoeff());
  }
  // The norm is that of the transpose between the duals, and is taken at a corner of the unit ball.
  const Matrix map = from == Norm::l2 ? Matrix(matrix.transpose()) : matrix;
  const bool cube = (from == Norm::l2 ? dual(into) : from) == Norm::linf;
  double largest = 0;
  for (Index corner = 0; corner < (cube ? Index{1} << map.cols() : map.cols()); ++corner) {
    Vector v = Vector::Unit(map.cols(), cube ? 0 : corner);
    for (Index k = 0; k < v.size() && cube; ++k) {
      v[k] = (corner >> k & 1) == 0 ? 1 : -1;
    }
    largest = std::max(largest, vector_norm(map * v, from == Norm::l2 ? Norm::l2 : into));
  }
  return largest;
}

/// At points of a box, many of them at its corners.
double sampled_norm(Random& random, const Graph& graph, const Question& question, int samples) {
  double largest = 0;
  for (int sample = 0; sample < samples; ++sample) {
    Vector x = question.domain.lower();
    for (Index k = 0; k < x.size(); ++k) {
      const double share =
          sample % 2 == 0 ? random.uniform() : static_cast<double>(random.below(2));
      x[k] += (1e-7 + share * (1 - 2e-7)) * (question.domain.upper()[k] - x[k]);
    }
    Matrix jacobian = jacobian_by_chain_rule(graph, x);
    for (Index k = 0; k < x.size(); ++k) {
      const bool varies = question.inputs.empty() || std::ranges::count(question.inputs, k) > 0;
      jacobian.col(k) *= varies ? question.input_scale[k] : 0;
    }
    largest = std::max(largest, norm_by_enumeration(jacobian, question.norm,
                                                    question.output_norm.value_or(question.norm)));
  }
  return largest;
}

/// A graph of one of the families, or a wider chain, in which most units are smooth.
Graph random_bending_graph(Random& random, int seed) {
  constexpr std::array kFamilies{GraphFamily::generic, GraphFamily::mixed, GraphFamily::branched,
                                 GraphFamily::repeated, GraphFamily::scaled};
  const Graph kinked =
      seed % 6 == 5
          ? make_chain(random_layers(random, {1 + random.below(8), 37, 6, 1 + random.below(6)}))
          : random_graph(random, kFamilies[seed % 6]);
  std::vector<GraphNode> nodes = kinked.nodes();
  const char* common = kLaneActivations[random.below(kLaneActivations.size())];
  for (GraphNode& node : nodes) {
    std::vector<Activation> changed = node.activations();
    for (Activation& activation : changed) {
      activation = random.below(4) > 0 ? Activation::named(common) : activation;
    }
    node.rule = changed;
  }
  GraphBuilder builder(kinked.inputs());
  return builder.finish(append_nodes(builder, GraphBuilder::input(), nodes));
}

Question random_box_question(Random& random, Index inputs, double radius) {
  const Vector center = grid_matrix(random, inputs, 1);
  Question question = make_question(Domain::box(center.array() - radius, center.array() + radius),
                                    kNorms[random.below(3)]);
  question.output_norm = kNorms[random.below(3)];
  question.input_scale = Vector::NullaryExpr(inputs, [&] { return 0.1 + 3 * random.uniform(); });
  if (random.below(4) == 0) {
    question.inputs = {random.below(inputs)};
  }
  return question;
}

double halve(const Graph& graph, const Question& question, double stated, double safety_factor,
             const lanes::Kernel& kernel) {
  const proof::GraphProblem problem(graph,
                                    checked_question(graph.inputs(), graph.outputs(), question));
  proof::BoxHalving halving(problem, safety_factor, kernel);
  halving.give_up_after(safety_factor > 1 ? 500 : 4000, [] { return false; });
  return halving.prove(proof::GraphRegion(problem, safety_factor), stated);
}

TEST(Halving, ProvesNoBoundUnderASlopeAndMostJustOverIt) {
  int proved = 0;
  const int cases = case_count(420);
  for (int seed = 0; seed < cases; ++seed) {
    Random random(seed, 71);
    const Graph graph = random_bending_graph(random, seed);
    // On the least boxes all that is left is rounding.
    const Question question = random_box_question(
        random, graph.inputs(), std::exp2(1 - 22 * std::pow(random.uniform(), 2)));
    const double slope = sampled_norm(random, graph, question, 24);
    const std::vector<const lanes::Kernel*> kernels = proof::usable_kernels();
    const bool found = halve(graph, question, 1.05 * slope, proof::kSafetyFactorWhenFinding,
                             *kernels[seed % kernels.size()]) < proof::kUnproved;
    proved += found ? 1 : 0;
    for (const lanes::Kernel* kernel : kernels) {
      ASSERT_EQ(halve(graph, question, slope * (1 - 1e-12), 1, *kernel), proof::kUnproved)
          << seed << " in " << kernel->lanes << " lanes";
      ASSERT_TRUE(!found || halve(graph, question, 1.05 * slope, 1, *kernel) == 1.05 * slope)
          << seed << " in " << kernel->lanes << " lanes";
    }
  }
  EXPECT_GT(proved, cases / 2);
}

// The least bound that one kernel finds has no room to spare, so another must make do with its own.
TEST(Halving, TheTightestProofOfOneKernelPassesOnAll) {
  for (int seed = 0; seed < case_count(60); ++seed) {
    Random random(seed, 72);
    const Graph graph = random_bending_graph(random, seed);
    const Question question =
        random_box_question(random, graph.inputs(), std::exp2(-12 * random.uniform()));
    const std::vector<const lanes::Kernel*> kernels = proof::usable_kernels();
    const lanes::Kernel& finder = *kernels[seed % kernels.size()];
    double low = sampled_norm(random, graph, question, 8);
    double high = 4 * low;
    if (halve(graph, question, high, proof::kSafetyFactorWhenFinding, finder) == proof::kUnproved) {
      continue;
    }
    for (int step = 0; step < 28; ++step) {
      const double middle = (low + high) / 2;
      (halve(graph, question, middle, proof::kSafetyFactorWhenFinding, finder) == middle ? high
                                                                                         : low) =
          middle;
    }
    for (const lanes::Kernel* kernel : kernels) {
      EXPECT_EQ(halve(graph, question, high, 1, *kernel), high) << seed << " in " << kernel->lanes;
    }
  }
}

TEST(Halving, WeightsBeyondFloat32ProveNothingFalse) {
  for (const char* name : {"tanh", "softplus", "elu", "relu"}) {
    for (const double weight : {1e-60, 1e-44, 1e-25, 1e-9, 1e9, 1e20, 1e39, 1e300}) {
      // Its slope at 0 is at least 1/2, from the right.
      const Graph graph = make_chain(
          {{Matrix{{weight}, {1}}, Vector::Zero(2)}, {Matrix{{1 / weight, 0}}, Vector::Zero(1)}},
          name);
      for (const lanes::Kernel* kernel : proof::usable_kernels()) {
        EXPECT_EQ(halve(graph, make_question(Domain::box(-1, 1)), 0.499, 1, *kernel),
                  proof::kUnproved)
            << name << " with " << weight;
      }
    }
  }
}

TEST(Halving, ClosesMixedNetworksAndItsClaimsCannotBeForged) {
  Random random(73);
  const std::vector<DenseLayer> layers = random_layers(random, {3, 12, 12, 2});
  GraphBuilder builder(3);
  GraphBuilder::Value value = GraphBuilder::input();
  for (const auto& [layer, name] : {std::pair(0, "tanh"), {1, "relu"}}) {
    value = builder.dense(value, 2 * layers[layer].weight, layers[layer].bias);
    value = builder.activate(value, {Activation::named(name)});
  }
  const Graph graph = builder.finish(builder.dense(value, layers[2].weight));
  Question question = make_question(Domain::box(-1, 1).in_dimension(3));
  question.input_scale = Vector::Ones(3);
  CertifyOptions options = options_for(question, 1e-2);
  options.certificate = true;
  const CertifyResult result = certify(graph, options);
  EXPECT_TRUE(is_closed(result, 1e-2));
  EXPECT_GE(result.bracket.upper(), sampled_norm(random, graph, question, 2000));
  EXPECT_EQ(verify(graph, result.certificate).bracket.upper(), result.bracket.upper());

  proof::Decoded forged = proof::decode(result.certificate);
  proof::Claim claim;
  claim.kind = proof::Claim::Kind::halving;
  EXPECT_TRUE(std::ranges::any_of(forged.nodes, [&](const auto& node) {
    return std::holds_alternative<proof::Claim>(node) &&
           std::get<proof::Claim>(node).kind == claim.kind;
  }));
  const auto with_one_claim = [&](double bound) {
    claim.bound = forged.header.upper = bound;
    forged.header.lower = 0;
    forged.nodes = {claim};
    return proof::encode(forged);
  };
  EXPECT_NO_THROW(verify(graph, with_one_claim(1.2 * result.bracket.upper())));
  for (const double share : {0.9999, 0.5, 0.0, -1.0, std::nan("")}) {
    EXPECT_THROW(verify(graph, with_one_claim(share * result.bracket.lower())),
                 CertificateRejected);
  }
  forged.header.question.domain = Domain();
  EXPECT_THROW(verify(graph, with_one_claim(1.2 * result.bracket.upper())), CertificateRejected);
}

}  // namespace
}  // namespace kinkbound::support
