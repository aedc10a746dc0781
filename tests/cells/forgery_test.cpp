// Certificates of cells whose checksum is right and whose content is wrong.
#include <gtest/gtest.h>

#include "certify/cells/method.hpp"
#include "kinkbound/error.hpp"
#include "proof/cells/gordan.hpp"
#include "proof/decoded.hpp"
#include "support/graph_truth.hpp"

namespace kinkbound::support {
namespace {

using proof::Split;

/// Any kind of split, whether or not it makes sense where it stands.
Split random_cell_split(Random& random, const Graph& graph) {
  const auto below = [&](Index count) { return static_cast<std::int32_t>(random.below(count)); };
  if (random.below(4) == 0) {
    return {std::ldexp(1.0, below(60) - 30), below(graph.inputs()), 0, Split::Kind::chart};
  }
  return {.index = below(graph.units())};
}

void grow_random_tree(Random& random, const Graph& graph, int depth, proof::Decoded& forged) {
  if (depth == 0 || random.below(4) == 0) {
    proof::Claim leaf;
    leaf.reset(proof::Claim::Kind::cell);
    forged.nodes.emplace_back(leaf);
    return;
  }
  forged.nodes.emplace_back(random_cell_split(random, graph));
  grow_random_tree(random, graph, depth - 1, forged);
  grow_random_tree(random, graph, depth - 1, forged);
}

bool is_accepted(const Graph& graph, proof::Decoded forged, double upper) {
  forged.header.lower = 0;
  forged.header.upper = forged.header.cell_bound = upper;
  try {
    verify(graph, proof::encode(forged), options_for({}).run);
    return true;
  } catch (const CertificateRejected&) {
    return false;
  }
}

TEST(CellForgery, NoTreeProvesABoundJustUnderTheTruth) {
  int controls = 0;
  for (int seed = 0; seed < case_count(400); ++seed) {
    Random random(seed, 196);
    const Graph graph = random_graph(random, static_cast<GraphFamily>(seed % 8));
    Question question = random_question(random, graph, static_cast<Domain::Kind>(seed % 3));
    question.norm = kNorms[random.below(3)];
    question.output_norm = kNorms[random.below(3)];
    CertifyOptions options = options_for(question, 1e-7);
    options.certificate = true;
    const std::optional<CertifyResult> result = certify_by<CellMethod>(graph, options);
    if (!result || result->bracket.lower() == 0) {
      continue;
    }
    proof::Decoded forged = proof::decode(result->certificate);
    for (int attempt = 0; attempt < 6; ++attempt) {
      EXPECT_FALSE(is_accepted(graph, forged, std::nextafter(result->bracket.lower(), 0)))
          << "seed " << seed << case_text(graph, question);
      controls += is_accepted(graph, forged, 1.01 * result->bracket.upper()) ? 1 : 0;
      forged.nodes.clear();
      grow_random_tree(random, graph, 4, forged);
    }
  }
  // The same trees do prove true bounds, so it is the claim that was refused.
  EXPECT_GT(controls, case_count(400));
}

TEST(Gordan, AgreesWithTheExactTestOfOpenCells) {
  int cancelling = 0;
  for (int seed = 0; seed < case_count(600); ++seed) {
    Random random(seed, 197);
    const Index size = 1 + random.below(4);
    std::vector<std::vector<mpz_class>> rows(1 + random.below(8));
    OpenCell cell = DomainCell(Domain(), size).cell;
    bool inhabited = true;
    for (std::vector<mpz_class>& row : rows) {
      HalfSpace side{ExactRow(size), 0};
      for (Index k = 0; k < size; ++k) {
        side.normal[k] = row.emplace_back(random.below(5) - 2);
      }
      inhabited = inhabited && side.normal != ExactRow(size) && cell.cut(side);
    }
    EXPECT_EQ(proof::some_sum_cancels(rows), !inhabited) << seed;
    cancelling += inhabited ? 0 : 1;
  }
  EXPECT_GT(cancelling, 0);
}

}  // namespace
}  // namespace kinkbound::support
