// Certificates of graphs whose checksum is right and whose content is wrong.
#include <gtest/gtest.h>

#include "certify/graph/method.hpp"
#include "kinkbound/error.hpp"
#include "proof/decoded.hpp"
#include "support/brackets.hpp"
#include "support/graphs.hpp"

namespace kinkbound::support {
namespace {

using proof::Claim;
using proof::Split;

/// Lowers every leaf to `upper`, and gives up the lower end, so that only the leaves can object.
void state_upper(proof::Decoded& decoded, double upper) {
  decoded.header.lower = 0;
  decoded.header.upper = upper;
  for (auto& node : decoded.nodes) {
    if (Claim* claim = std::get_if<Claim>(&node)) {
      claim->bound = claim->kind == Claim::Kind::empty ? 0 : upper;
    }
  }
}

void tamper_with(Random& random, Claim& claim) {
  const Index choice = random.below(5);
  const double factor = std::exp2(4 * random.normal());
  if (choice == 0) {
    claim.reset(Claim::Kind::empty);
    for (Index left = 1 + random.below(5); left > 0; --left) {
      claim.multipliers.push_back({static_cast<std::int32_t>(random.below(12)), random.uniform()});
    }
  } else if (choice == 1 && !claim.radii.empty()) {
    claim.radii.erase(claim.radii.begin() + random.below(std::ssize(claim.radii)));
  } else if (choice == 2 && !claim.radii.empty()) {
    claim.radii[random.below(std::ssize(claim.radii))].slopes = proof::Interval{0, 0};
  } else if (choice == 3 && !claim.scales.empty()) {
    claim.scales[random.below(std::ssize(claim.scales))] *= factor;
  } else {
    for (proof::UnitRadius& unit : claim.radii) {
      unit.radius *= factor;
    }
  }
}

TEST(DeepForgery, NoCertificateProvesABoundJustUnderTheTruth) {
  for (int seed = 0; seed < case_count(240); ++seed) {
    Random random(seed, 91);
    const Graph graph = random_graph(random, static_cast<GraphFamily>(seed % 8));
    Question question = random_question(random, graph, static_cast<Domain::Kind>(seed % 3));
    question.norm = kNorms[random.below(3)];
    CertifyOptions options = options_for(question, 1e-4);
    options.certificate = true;
    const CertifyResult result = *certify_by<GraphMethod>(graph, options);
    const double under = std::nextafter(result.bracket.lower(), 0);
    for (int attempt = 0; attempt < 20 && under > 0; ++attempt) {
      proof::Decoded forged = proof::decode(result.certificate);
      for (auto& node : forged.nodes) {
        if (attempt == 0 || random.below(2) == 0) {
          continue;
        }
        if (Claim* claim = std::get_if<Claim>(&node)) {
          tamper_with(random, *claim);
        } else {
          std::get<Split>(node).value += attempt % 4 == 0 ? random.normal() : 0;
          std::get<Split>(node).skips_ranges = random.below(2) == 0;
        }
      }
      state_upper(forged, under);
      EXPECT_THROW(verify(graph, proof::encode(forged), options.run), CertificateRejected)
          << "seed " << seed << case_text(graph, question);
    }
  }
}

// The second layer's first pre-activation is exactly 0 for x < 0, where the slope is 10.
TEST(DeepForgery, SideZeroOwnsAPreActivationThatStaysAtItsLevel) {
  const Graph graph = make_chain({{Matrix{{1}, {-1}}, Vector{{0, 0}}},
                                  {Matrix{{1, 0}, {0, 1}}, Vector{{0, 0}}},
                                  {Matrix{{1, 10}}, Vector{{0}}}});
  CertifyOptions options = options_for({});
  options.certificate = true;
  const CertifyResult result = *certify_by<GraphMethod>(graph, options);
  ASSERT_TRUE(closes_on(result, 10));
  proof::Decoded forged = proof::decode(result.certificate);
  const auto cut = [](std::int32_t unit) {
    return Split{.index = unit, .kind = Split::Kind::level};
  };
  Claim empty;
  empty.kind = Claim::Kind::empty;
  empty.multipliers = {{5, 1}};
  forged.nodes = {cut(0), cut(2), empty, empty, cut(1), Claim(), empty};
  std::get<Claim>(forged.nodes.back()).multipliers = {{4, 1}, {5, 1}};
  state_upper(forged, 2);
  try {
    verify(graph, proof::encode(forged));
    FAIL();
  } catch (const CertificateRejected& error) {
    EXPECT_STREQ(error.what(), "leaf 0 of the certificate does not prove its claim");
  }
}

TEST(DeepForgery, DamagedBytesAndOtherQuestionsAreRejected) {
  Random random(90);
  const Graph graph = make_chain(random_layers(random, {2, 4, 4, 2}));
  CertifyOptions options = options_for(make_question(Domain::box(-1, 1)), 1e-4);
  options.question.inputs = {1};
  options.certificate = true;
  const std::string genuine = certify_by<GraphMethod>(graph, options)->certificate;
  for (size_t place = 12; place < genuine.size(); ++place) {
    std::string bytes = genuine;
    bytes[place] ^= 1;
    EXPECT_THROW(verify(graph, bytes), CertificateRejected);
    bytes = genuine.substr(0, std::min(place, genuine.size() - 5));
    proof::seal(bytes);
    EXPECT_THROW(verify(graph, bytes), CertificateRejected);
  }
  proof::Decoded forged = proof::decode(genuine);
  forged.header.question.inputs = {0};
  EXPECT_THROW(verify(graph, proof::encode(forged)), CertificateRejected);
  forged.header.question.inputs = {1};
  forged.header.question.input_scale = Vector{{1, 2}};
  EXPECT_THROW(verify(graph, proof::encode(forged)), CertificateRejected);
  EXPECT_THROW(verify(make_chain(random_layers(random, {2, 4, 4, 2})), genuine),
               CertificateRejected);
}

}  // namespace
}  // namespace kinkbound::support
