#include <gtest/gtest.h>

#include <string>

#include "kinkbound/error.hpp"
#include "support/brackets.hpp"

namespace kinkbound::support {
namespace {

CertifyResult certify_with_proof(const Network& network, const Question& question,
                                 double gap = kTightGap) {
  CertifyOptions options = options_for(question, gap);
  options.certificate = true;
  options.time_limit = 0.1;
  return certify(network, options);
}

void expect_round_trip(const Network& network, const Question& question, double gap) {
  SCOPED_TRACE(case_text(network, question));
  const CertifyResult found = certify_with_proof(network, question, gap);
  RunControl run;
  for (run.threads = 1; run.threads <= 2; ++run.threads) {
    const VerifyResult checked = verify(network, found.certificate, run);
    EXPECT_EQ(checked.bracket.lower(), found.bracket.lower());
    EXPECT_EQ(checked.bracket.upper(), found.bracket.upper());
    EXPECT_TRUE(checked.bracket.witness().x == found.bracket.witness().x);
    EXPECT_TRUE(checked.bracket.witness().y == found.bracket.witness().y);
    EXPECT_EQ(case_text(network, checked.question), case_text(network, question));
  }
}

TEST(CertificateRoundTrip, GivesBackTheQuestionAndTheBracket) {
  constexpr std::array kKinds = {Domain::Kind::all, Domain::Kind::ball, Domain::Kind::box};
  for (int seed = 0; seed < case_count(189) && !HasFailure(); ++seed) {
    Random random(seed, 600);
    const Network network = random_network(random, static_cast<Family>(seed % 7));
    Question question = random_question(random, network, kKinds[seed % 3]);
    question.norm = kNorms[seed / 3 % 3];
    expect_round_trip(network, question, kTightGap);
  }
}

TEST(CertificateRoundTrip, CoversTheSphereAndSmoothUnits) {
  Random random(601);
  const Domain sphere = Domain::sphere().in_dimension(3);
  for (const char* name : {"relu", "tanh", "gelu"}) {
    const Network network = grid_network(random, 3, 6, 1, name);
    expect_round_trip(network, make_question(sphere), 0.05);
    expect_round_trip(network, make_question(sphere, Norm::l2, Metric::geodesic), 0.05);
    expect_round_trip(network, make_question(Domain::box(-1, 1).in_dimension(3)), 0.05);
    expect_round_trip(network, {}, 0.05);
  }
}

class SavedCertificate : public testing::Test {
 protected:
  [[nodiscard]] bool accepts(const std::string& bytes) const {
    try {
      verify(network_, bytes);
      return true;
    } catch (const CertificateRejected&) {
      return false;
    } catch (const InputError&) {
      return false;
    }
  }

  Random random_{602};
  Network network_ = grid_network(random_, 2, 9, 2);
  std::string bytes_ = certify_with_proof(network_, make_question(Domain::ball(2))).certificate;
};

TEST_F(SavedCertificate, IsMadeOnlyOnRequest) {
  EXPECT_TRUE(accepts(bytes_));
  EXPECT_TRUE(certify(network_, options_for({})).certificate.empty());
}

TEST_F(SavedCertificate, IsRejectedForAnotherNetwork) {
  const auto expect_rejected = [&](void (*change)(Network&)) {
    Network other = network_;
    change(other);
    EXPECT_THROW(verify(other, bytes_), CertificateRejected);
  };
  expect_rejected([](Network& other) { other.hidden_weight(8, 1) += 1e-15; });
  expect_rejected([](Network& other) { other.hidden_bias[3] += 1e-15; });
  expect_rejected([](Network& other) { other.output_weight *= 1.001; });
  expect_rejected([](Network& other) { other.skip = Matrix::Identity(2, 2); });
  expect_rejected([](Network& other) { other.activations = {Activation::leaky_relu(-2)}; });
  EXPECT_THROW(verify(grid_network(random_, 3, 9, 2), bytes_), CertificateRejected);
  EXPECT_THROW(verify(grid_network(random_, 2, 4, 1), bytes_), CertificateRejected);
}

TEST_F(SavedCertificate, IsRejectedWhenCutShortOrExtended) {
  for (size_t size = 0; size < bytes_.size(); ++size) {
    ASSERT_FALSE(accepts(bytes_.substr(0, size))) << size << " of " << bytes_.size();
  }
  EXPECT_FALSE(accepts(bytes_ + '\0'));
  EXPECT_FALSE(accepts(bytes_ + bytes_));
}

TEST_F(SavedCertificate, IsRejectedWhenAnyByteIsDamaged) {
  for (size_t place = 0; place < bytes_.size(); ++place) {
    std::string damaged = bytes_;
    damaged[place] = static_cast<char>(damaged[place] ^ (1 + random_.below(255)));
    ASSERT_FALSE(accepts(damaged)) << place << " of " << bytes_.size();
  }
}

TEST_F(SavedCertificate, IsRejectedWithAPartMissing) {
  for (int trial = 0; trial < case_count(500); ++trial) {
    const Index place = random_.below(std::ssize(bytes_));
    const Index count = 1 + random_.below(64);
    ASSERT_FALSE(accepts(std::string(bytes_).erase(place, count))) << count << " at " << place;
  }
}

TEST_F(SavedCertificate, OtherFilesAreNoCertificates) {
  EXPECT_THROW(verify(network_, ""), InputError);
  EXPECT_THROW(verify(network_, R"({"lower": 1, "upper": 2, "witness": [[0, 0], [1, 1]]})"),
               InputError);
}

}  // namespace
}  // namespace kinkbound::support
