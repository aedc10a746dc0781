// Certificates whose checksum is right and whose content is wrong.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "kinkbound/error.hpp"
#include "proof/decoded.hpp"
#include "proof/ridge/checker.hpp"
#include "support/brackets.hpp"
#include "support/enumeration.hpp"

namespace kinkbound::proof {
namespace {

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

// relu(3x + 4y - 15) + relu(4x - 3y - 20) has the constant 5 on the ball of radius 5, which the
// cell with both units on only touches. On any larger ball the constant is 5 sqrt(2).
class Forgery : public testing::Test {
 protected:
  enum Place { root, first_off, first_on, second_off, both_on };

  Forgery() {
    genuine_.header = {fingerprint(network_),
                       support::make_question(Domain::ball(5).in_dimension(2)),
                       5,
                       0,
                       {Vector{{3, 2}}, Vector{{3.375, 2.5}}},
                       {},
                       kCertificateFormat,
                       ProofMethod::ridges};
    Claim empty;
    empty.kind = Claim::Kind::empty;
    empty.multipliers = {{6, 3}, {7, 4}};
    genuine_.nodes = {Split{.index = 0}, Claim(), Split{.index = 1}, Claim(), empty};
    forged_ = genuine_;
    state_upper(5.000001);
    genuine_ = forged_;
  }

  Claim& claim(Place place) { return std::get<Claim>(forged_.nodes[place]); }
  void state_upper(double upper) {
    forged_.header.upper = upper;
    claim(first_off).bound = claim(second_off).bound =
        std::ldexp(upper, -RidgeChecker(network_, genuine_.header.question, false).form().exponent);
  }

  /// Starts again from the genuine certificate afterwards.
  testing::AssertionResult is_rejected_for(std::string_view cause) {
    try {
      verify(network_, encode(std::exchange(forged_, genuine_)));
      return testing::AssertionFailure() << "accepted";
    } catch (const CertificateRejected& error) {
      const bool named = std::string_view(error.what()).find(cause) != std::string_view::npos;
      return testing::AssertionResult(named) << error.what();
    }
  }

  Network network_ =
      support::make_network(Matrix{{3, 4}, {4, -3}}, Vector{{-15, -20}}, Matrix{{1, 1}});
  Decoded genuine_;
  Decoded forged_;
};

TEST_F(Forgery, TheGenuineCertificatePasses) {
  const Bracket bracket = verify(network_, encode(genuine_)).bracket;
  EXPECT_EQ(bracket.lower(), 5);
  EXPECT_EQ(bracket.upper(), 5.000001);
}

TEST_F(Forgery, AnyNodesMissing) {
  const size_t count = genuine_.nodes.size();
  for (unsigned kept = 0; kept + 1 < 1U << count; ++kept) {
    forged_.nodes.clear();
    for (size_t i = 0; i < count; ++i) {
      if ((kept >> i & 1) != 0) {
        forged_.nodes.push_back(genuine_.nodes[i]);
      }
    }
    EXPECT_TRUE(is_rejected_for("")) << kept;
  }
  forged_.nodes.pop_back();
  EXPECT_TRUE(is_rejected_for("a leaf is missing"));
}

TEST_F(Forgery, ANodeTooMany) {
  forged_.nodes.push_back(genuine_.nodes[first_off]);
  EXPECT_TRUE(is_rejected_for("after its last tree"));
}

TEST_F(Forgery, ASplitThatDoesNotFit) {
  for (const Split& split : {Split{.index = 0}, Split{.index = 2}, Split{.index = 1, .kink = 1},
                             Split{.index = 1, .kind = Split::Kind::level},
                             Split{.value = 1, .kind = Split::Kind::chart},
                             Split{.value = kNotANumber, .kind = Split::Kind::coordinate}}) {
    forged_.nodes[first_on] = split;
    EXPECT_TRUE(is_rejected_for("does not fit"));
  }
}

TEST_F(Forgery, AFalseUpperBound) {
  for (const double upper : {std::nextafter(5, 0), 0.0, -5.0, kNotANumber, kUnproved}) {
    forged_.header.upper = upper;
    EXPECT_TRUE(is_rejected_for("the leaves prove")) << upper;
    state_upper(upper);
    EXPECT_TRUE(is_rejected_for("leaf 0")) << upper;
  }
}

TEST_F(Forgery, AFalseLowerBound) {
  for (const double lower : {std::nextafter(5, 6), -1.0, kNotANumber, kUnproved}) {
    forged_.header.lower = lower;
    EXPECT_TRUE(is_rejected_for("the witness has slope")) << lower;
  }
}

TEST_F(Forgery, ALargerDomain) {
  for (const Domain& domain :
       {Domain::ball(std::nextafter(5, 6)), Domain::ball(5, Vector{{1e-9, 0}}),
        Domain::box(-5, 5).in_dimension(2), Domain()}) {
    forged_.header.question.domain = domain;
    EXPECT_TRUE(is_rejected_for("leaf 2")) << domain.describe(2);
  }
}

TEST_F(Forgery, AnotherNorm) {
  forged_.header.question.norm = Norm::linf;
  EXPECT_TRUE(is_rejected_for("leaf 0"));
  forged_.header.question.norm = Norm::l1;
  EXPECT_TRUE(is_rejected_for("the witness has slope"));
  // The 1-norm needs one tree for each input.
  forged_.header.question.norm = Norm::l1;
  forged_.header.lower = 0;
  EXPECT_TRUE(is_rejected_for("a leaf is missing"));
  forged_.header.question.norm = static_cast<Norm>(3);  // NOLINT(*EnumCastOutOfRange)
  EXPECT_TRUE(is_rejected_for("unknown"));
}

TEST_F(Forgery, AWitnessThatIsNoPairInTheDomain) {
  const Vector& inside = genuine_.header.witness.x;
  for (const Vector& point : {Vector{{6, 6}}, Vector{{3, std::nextafter(4, 5)}}, Vector(),
                              Vector{{1, 1, 1}}, Vector{{kNotANumber, 0}}}) {
    forged_.header.lower = 0;
    forged_.header.witness = {inside, point};
    EXPECT_TRUE(is_rejected_for("witness"));
    forged_.header.lower = 0;
    forged_.header.witness = {point, inside};
    EXPECT_TRUE(is_rejected_for("witness"));
  }
  forged_.header.witness = {inside, inside};
  EXPECT_TRUE(is_rejected_for("the witness has slope 0"));
}

TEST_F(Forgery, ABadMultiplier) {
  for (const double weight : {-4.0, 0.0, kNotANumber, kUnproved, -kUnproved}) {
    claim(both_on).multipliers[1].weight = weight;
    EXPECT_TRUE(is_rejected_for("leaf 2")) << weight;
  }
  // 5 is the upper face of w, which is no constraint, and 8 is past the last cut.
  for (const std::int32_t constraint : {5, 8, 1 << 27}) {
    claim(both_on).multipliers.push_back({constraint, 1});
    EXPECT_TRUE(is_rejected_for("leaf 2")) << constraint;
  }
}

TEST_F(Forgery, ACellWithAnInteriorCalledEmpty) {
  // With the negative weight, the sum is the one that refutes the cell across the second kink.
  const std::vector<std::vector<Multiplier>> reasons = {
      {}, {{6, 3}, {7, 4}}, {{6, 3}, {7, -4}}, {{4, 1}}, {{0, 1}, {1, 1}}, {{6, 1e-100}}};
  for (const std::vector<Multiplier>& multipliers : reasons) {
    claim(second_off).reset(Claim::Kind::empty);
    claim(second_off).multipliers = multipliers;
    EXPECT_TRUE(is_rejected_for("leaf 1"));
  }
}

TEST_F(Forgery, AConeOffTheSphere) {
  forged_.header.cone_level = Vector::Zero(1);
  EXPECT_TRUE(is_rejected_for("cone level"));
  claim(second_off).kind = Claim::Kind::cone;
  EXPECT_TRUE(is_rejected_for("leaf 1"));
}

TEST_F(Forgery, TheFingerprintOfASteeperNetwork) {
  network_.output_weight *= 1.001;
  forged_.header.fingerprint = fingerprint(network_);
  EXPECT_TRUE(is_rejected_for("does not prove its claim"));
}

TEST_F(Forgery, OneBadLeafAmongManyOnTwoThreads) {
  // One cell, cut into enough slices for threads to share them.
  constexpr int kSlices = 4000;
  Decoded sliced = genuine_;
  sliced.nodes.resize(second_off);
  for (int slice = 0; slice < kSlices; ++slice) {
    sliced.nodes.emplace_back(Split{.value = slice * 1e-3, .kind = Split::Kind::coordinate});
    sliced.nodes.push_back(genuine_.nodes[second_off]);
  }
  sliced.nodes.push_back(genuine_.nodes[second_off]);
  sliced.nodes.push_back(genuine_.nodes[both_on]);
  RunControl run;
  run.threads = 2;
  EXPECT_EQ(verify(network_, encode(sliced), run).bracket.upper(), genuine_.header.upper);
  for (const int slice : {0, 1, kSlices / 2, kSlices / 2 + 1, kSlices - 1}) {
    forged_ = sliced;
    std::get<Claim>(forged_.nodes[second_off + 2 * slice + 1]).bound /= 2;
    EXPECT_THROW(verify(network_, encode(forged_), run), CertificateRejected) << slice;
  }
}

std::string with_bytes_changed(Random& random, std::string bytes) {
  constexpr Index kFixedBytes = 16;
  bytes.resize(bytes.size() - sizeof(std::uint32_t));
  for (Index left = 1 + random.below(3); left > 0; --left) {
    const Index place = kFixedBytes + random.below(std::ssize(bytes) - kFixedBytes);
    const Index choice = random.below(8);
    if (choice == 0) {
      bytes.erase(place, 1);
    } else if (choice == 1) {
      bytes.insert(place, bytes.substr(random.below(std::ssize(bytes)), 1 + random.below(12)));
    } else if (choice < 5) {
      bytes[place] = static_cast<char>(bytes[place] ^ (1 << random.below(8)));
    } else {
      bytes[place] = static_cast<char>(random.below(choice == 5 ? 256 : 4));
    }
  }
  seal(bytes);
  return bytes;
}

/// Changed bytes seldom lower the upper bound in the header and in the leaves alike.
std::string with_bounds_lowered(Random& random, Decoded decoded) {
  const double factor = 1 - std::exp2(-1 - 24 * random.uniform());
  const bool call_empty = random.below(2) == 0;
  double largest = 0;
  for (const auto& node : decoded.nodes) {
    largest = std::max(largest, node.index() == 1 ? std::get<Claim>(node).bound : 0);
  }
  double lowered = 0;
  for (auto& node : decoded.nodes) {
    if (Claim* claim = std::get_if<Claim>(&node)) {
      if (call_empty && claim->bound > largest * factor) {
        claim->reset(Claim::Kind::empty);
        claim->multipliers = {{static_cast<std::int32_t>(random.below(12)), random.uniform()}};
      }
      claim->bound = std::min(claim->bound, largest * factor);
      lowered = std::max(lowered, claim->bound);
    }
  }
  decoded.header.upper = largest > 0 ? decoded.header.upper / largest * lowered : 0;
  return encode(decoded);
}

std::optional<VerifyResult> if_accepted(const Network& network, const std::string& bytes) {
  try {
    return verify(network, bytes);
  } catch (const CertificateRejected&) {
    return std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// Returns how many changed certificates were accepted.
int check_mutants(Random& random, const Network& network, const Question& question) {
  CertifyOptions options = support::options_for(question);
  options.certificate = true;
  const std::string bytes = certify(network, options).certificate;
  const Decoded decoded = decode(bytes);
  std::map<std::string, support::Enumeration> truths;
  int accepted = 0;
  for (int trial = 0; trial < 60; ++trial) {
    const std::string mutant =
        trial % 4 == 0 ? with_bounds_lowered(random, decoded) : with_bytes_changed(random, bytes);
    const std::optional<VerifyResult> result = if_accepted(network, mutant);
    if (mutant == bytes || !result) {
      continue;
    }
    ++accepted;
    const Question& asked = result->question;
    EXPECT_NE(asked.domain.kind(), Domain::Kind::sphere);
    const std::string text = support::case_text(network, asked);
    const support::Enumeration& truth = truths.try_emplace(text, network, asked).first->second;
    EXPECT_GE(truth.compare(asked.norm, result->bracket.lower()), 0) << text;
    EXPECT_LE(truth.compare(asked.norm, result->bracket.upper()), 0) << text;
  }
  return accepted;
}

TEST(MutatedCertificate, IsRejectedOrStillTrue) {
  constexpr std::array kKinds = {Domain::Kind::all, Domain::Kind::ball, Domain::Kind::box};
  const int cases = support::case_count(63);
  int accepted = 0;
  for (int seed = 0; seed < cases && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed, 701);
    const Network network = support::random_network(random, static_cast<support::Family>(seed % 7));
    Question question = support::random_question(random, network, kKinds[seed % 3]);
    question.norm = support::kNorms[seed / 3 % 3];
    accepted += check_mutants(random, network, question);
  }
  EXPECT_GT(accepted, cases) << "too few pass for the comparison to test anything";
}

}  // namespace
}  // namespace kinkbound::proof
