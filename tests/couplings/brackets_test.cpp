// Brackets of general graphs, against closed forms and sampled differences.
#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "kinkbound/error.hpp"
#include "kinkbound/gains.hpp"
#include "kinkbound/io.hpp"
#include "proof/decoded.hpp"
#include "support/brackets.hpp"
#include "support/general_graphs.hpp"

namespace kinkbound::support {
namespace {

using Value = GraphBuilder::Value;

template <typename Steps>
Graph graph_of(Index inputs, const Steps& steps) {
  GraphBuilder builder(inputs);
  return builder.finish(steps(builder, GraphBuilder::input()));
}

Value entry(GraphBuilder& builder, Value x, Index k) {
  return builder.dense(x, Matrix::Identity(builder.size(x), builder.size(x)).row(k));
}

CertifyResult bracket_on(const Graph& graph, const Domain& domain, double gap = 1e-3) {
  Question question;
  question.domain = domain;
  CertifyOptions options = options_for(question, gap);
  options.time_limit = 600;
  options.certificate = true;
  CertifyResult result = certify(graph, options);
  EXPECT_EQ(verify(graph, result.certificate).bracket.upper(), result.bracket.upper());
  return result;
}

TEST(GeneralClosedForm, AProductIsSteepestAtTheFarthestCorner) {
  const Graph graph = graph_of(2, [](GraphBuilder& builder, Value x) {
    return builder.multiply(entry(builder, x, 0), entry(builder, x, 1));
  });
  EXPECT_TRUE(closes_on(bracket_on(graph, Domain::box(-1, 3)), 3 * std::sqrt(2.0), 1e-15, 1e-3));
}

TEST(GeneralClosedForm, ElementaryFunctionsAreSteepestAtAnEndOrAPeak) {
  for (const auto& [name, constant] :
       {std::pair("square", 8.0), std::pair("sqrt", 1.0), std::pair("rsqrt", 4.0),
        std::pair("reciprocal", 16.0), std::pair("exp", std::exp(4.0)), std::pair("log", 4.0),
        std::pair("sin", 1.0), std::pair("cos", 1.0)}) {
    const Graph graph = graph_of(1, [name = name](GraphBuilder& builder, Value x) {
      return builder.activate(x, {Activation::named(name)});
    });
    EXPECT_TRUE(closes_on(bracket_on(graph, Domain::box(0.25, 4)), constant, 1e-15, 1e-3)) << name;
  }
}

TEST(GeneralClosedForm, SoftmaxAndLengthHaveTheirKnownConstantsEverywhere) {
  const auto on_all = [](const auto& steps) { return bracket_on(graph_of(12, steps), {}, 0.02); };
  EXPECT_TRUE(
      closes_on(on_all([](GraphBuilder& b, Value x) { return b.softmax(x, 6); }), 0.5, 0, 0.02));
  EXPECT_TRUE(
      closes_on(on_all([](GraphBuilder& b, Value x) { return b.length(x, 4); }), 1, 0, 0.02));
}

TEST(GeneralClosedForm, ANormalisationIsSteepestWhereItsVectorIsShortest) {
  // The last entry keeps the vector at least 2 from 0.
  const Graph apart = graph_of(12, [](GraphBuilder& builder, Value x) {
    return builder.normalise(builder.dense(x, Matrix::Identity(13, 12), 2 * Vector::Unit(13, 12)),
                             13, 0);
  });
  EXPECT_TRUE(closes_on(bracket_on(apart, {}, 0.01), 0.5, 0, 0.01));
  const Graph through_zero = graph_of(12, [](GraphBuilder& builder, Value x) {
    const Value moved =
        builder.dense(x, Matrix::Identity(12, 12), Vector::LinSpaced(12, -0.7, 0.4));
    return builder.normalise(builder.activate(moved, {Activation::named("tanh")}), 12, 1e-12);
  });
  const CertifyResult result = bracket_on(through_zero, Domain::box(-1, 1), 0.01);
  EXPECT_TRUE(closes_on(result, 1e6, 1e-9, 0.01));
  EXPECT_THAT(result.cause, testing::HasSubstr("epsilon"));
  EXPECT_EQ(bracket_on(apart, {}, 0.01).cause, "");
}

TEST(GeneralClosedForm, APendulumsStepClosesWithItsSine) {
  // (x + v / 10, 0.9 v - sin(x)) has a Jacobian whose norm is convex in cos(x).
  const Graph graph = graph_of(2, [](GraphBuilder& builder, Value x) {
    const Value sine = builder.activate(entry(builder, x, 0), {Activation::named("sin")});
    return builder.add(builder.dense(x, Matrix{{1, 0.1}, {0, 0.9}}),
                       builder.dense(sine, Matrix{{0}, {-1}}));
  });
  // At cos(x) = -1 the squared singular values add up to 2.82, and multiply to 0.64.
  const double constant = std::sqrt(1.41 + std::sqrt(1.41 * 1.41 - 0.64));
  EXPECT_TRUE(closes_on(bracket_on(graph, Domain::box(-4, 4)), constant, 1e-12, 1e-3));
}

TEST(GeneralRefusal, NamesTheNodeWhoseGainHasNoBound) {
  const auto refusal = [](const char* name, const Domain& domain) {
    const Graph graph = graph_of(2, [&](GraphBuilder& builder, Value x) {
      builder.name("culprit");
      return builder.activate(x, {Activation::named(name)});
    });
    return [=] { bracket_on(graph, domain); };
  };
  using testing::ContainsRegex;
  using testing::ThrowsMessage;
  EXPECT_THAT(refusal("square", {}),
              ThrowsMessage<InputError>(ContainsRegex("culprit.*no bound.*domain")));
  EXPECT_THAT(refusal("log", Domain::box(-1, 1)),
              ThrowsMessage<InputError>(ContainsRegex("culprit.*reach 0")));
  EXPECT_THAT(refusal("reciprocal", Domain::box(0, 1)),
              ThrowsMessage<InputError>(ContainsRegex("smaller")));
}

double length_in(const Vector& vector, Norm norm) {
  return norm == Norm::l2   ? vector.norm()
         : norm == Norm::l1 ? vector.lpNorm<1>()
                            : vector.lpNorm<Eigen::Infinity>();
}

Vector point_in(Random& random, const Domain& domain, Index inputs) {
  Vector point(inputs);
  random.fill_normal(point);
  if (domain.kind() == Domain::Kind::box) {
    return 0.999 * domain.upper()[0] * point.cwiseMax(-1).cwiseMin(1);
  }
  return domain.radius() > 0 ? point / std::max(point.norm(), 1.0) * 0.999 * domain.radius()
                             : point;
}

/// By central differences of `evaluate`, which shares no code with the bounds but the formulas.
Matrix jacobian_at(const Graph& graph, const Vector& point, double step) {
  const Matrix steps = step * Matrix::Identity(point.size(), point.size());
  const Matrix here = point.transpose().replicate(point.size(), 1);
  return (evaluate(graph, here + steps) - evaluate(graph, here - steps)).transpose() / (2 * step);
}

struct RandomCase {
  explicit RandomCase(int seed)
      : random(seed, 5),
        inputs(seed % 3 == 0 ? 11 + random.below(3) : 1 + random.below(4)),
        graph(random_general_graph(random, static_cast<Block>(seed / 3 % kBlocks), inputs)),
        radius(std::exp2(1 - 8 * random.uniform())) {
    const Index kind = random.below(6);
    question.domain = (kind == 0   ? Domain()
                       : kind == 1 ? Domain::ball(radius)
                                   : Domain::box(-radius, radius))
                          .in_dimension(inputs);
    question.norm = kNorms[random.below(3)];
  }

  /// None if it is refused for an unbounded gain.
  [[nodiscard]] std::optional<CertifyResult> bracket() const {
    CertifyOptions options = options_for(question, 1e-3);
    options.certificate = true;
    options.time_limit = 0.02;
    try {
      return certify(graph, options);
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("no finite bound"));
      return std::nullopt;
    }
  }

  Random random;
  Index inputs;
  Graph graph;
  double radius;
  Question question;
};

TEST(GeneralBrackets, NoSampledSlopeIsOverTheUpperEndAndTheCertificateVerifies) {
  int bounded = 0;
  for (int seed = 0; seed < case_count(144); ++seed) {
    RandomCase drawn(seed);
    const std::optional<CertifyResult> result = drawn.bracket();
    if (!result) {
      continue;
    }
    ++bounded;
    EXPECT_EQ(verify(drawn.graph, result->certificate).bracket.upper(), result->bracket.upper());
    for (int sample = 0; sample < 40; ++sample) {
      const Vector point = point_in(drawn.random, drawn.question.domain, drawn.inputs);
      const Matrix jacobian = jacobian_at(drawn.graph, point, 1e-5 * drawn.radius);
      const Vector direction = jacobian.row(0).transpose();
      const Norm norm = drawn.question.norm;
      ASSERT_LE(length_in(jacobian * direction, norm),
                (result->bracket.upper() * (1 + 1e-4) + 1e-6) * length_in(direction, norm))
          << "seed " << seed << ": " << bracket_text(*result);
    }
  }
  EXPECT_GT(bounded, case_count(144) / 2);
}

TEST(GeneralForgery, NoChangedNumbersProveABoundUnderTheWitness) {
  for (int seed = 0; seed < case_count(72); ++seed) {
    RandomCase drawn(seed);
    const std::optional<CertifyResult> result = drawn.bracket();
    for (int attempt = 0; attempt < 12 && result && result->bracket.lower() > 0; ++attempt) {
      proof::Decoded forged = proof::decode(result->certificate);
      forged.header.lower = 0;
      forged.header.upper = result->bracket.lower() * (1 - 1e-12);
      for (auto& node : forged.nodes) {
        auto* claim = std::get_if<proof::Claim>(&node);
        if (claim == nullptr || claim->kind == proof::Claim::Kind::empty) {
          continue;
        }
        claim->bound = forged.header.upper;
        for (double& number : claim->normal) {
          const bool changes = attempt > 0 && drawn.random.below(Index{1} << attempt % 6) == 0;
          const bool is_count = number == std::round(number) && attempt < 9;
          number *= changes && !is_count ? std::exp2(drawn.random.normal()) : 1;
        }
      }
      EXPECT_THROW(verify(drawn.graph, proof::encode(forged)), CertificateRejected) << seed;
    }
  }
}

// If this fails, mend the code and not the data: every later release must accept these files.
TEST(GeneralCertificates, ThatAreStoredStillVerify) {
  const std::vector<std::tuple<std::string, double, double>> samples{
      {"layernorm", 5.833127748641113, 16.170849431999027},
      {"attention", 1.211580808289667, 6.097301734963993},
      {"lstm", 2.3354581035571313, 6.574592993758153},
      {"lyapunov", 4.092577207199379, 4.13350297513809}};
  const std::string folder = TEST_DATA "/certificates";
  for (const auto& [name, lower, upper] : samples) {
    std::ostringstream bytes;
    bytes << std::ifstream(fmt::format("{}/v3_general_{}.cert", folder, name), std::ios::binary)
                 .rdbuf();
    const Graph graph = read_graph(fmt::format("{}/general_{}.onnx", folder, name)).graph;
    const Bracket bracket = verify(graph, bytes.str()).bracket;
    EXPECT_EQ(std::pair(bracket.lower(), bracket.upper()), std::pair(lower, upper)) << name;
  }
}

TEST(GeneralGains, HoldEverySampledEntryOfTheJacobian) {
  for (int seed = 0; seed < case_count(72); ++seed) {
    RandomCase drawn(seed);
    GainsOptions options;
    options.question.domain = drawn.question.domain;
    options.time_limit = seed % 2 == 0 ? 0 : 0.02;
    options.run.threads = 1;
    try {
      const Gains table = gains(drawn.graph, options).gains;
      for (int sample = 0; sample < 20; ++sample) {
        const Vector point = point_in(drawn.random, drawn.question.domain, drawn.inputs);
        const Matrix jacobian = jacobian_at(drawn.graph, point, 1e-5 * drawn.radius);
        const double room = 1e-5 * (1 + jacobian.norm());
        ASSERT_LE((table.least - jacobian).maxCoeff(), room) << seed;
        ASSERT_LE((jacobian - table.most).maxCoeff(), room) << seed;
      }
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("no finite bound"));
    }
  }
}

}  // namespace
}  // namespace kinkbound::support
