#include "proof/certificate/outer_box.hpp"

#include "kinkbound/error.hpp"
#include "model/question.hpp"

namespace kinkbound::proof {

VerifyResult OuterBox::on(const Domain& box) const {
  Question question = wide_.question;
  question.domain = box;
  question = checked_question(graph_.inputs(), graph_.outputs(), std::move(question));
  const Domain& inner = question.domain;
  const Domain outer = wide_.question.domain.in_dimension(graph_.inputs());
  if (inner.kind() != Domain::Kind::box || outer.kind() != Domain::Kind::box ||
      !(outer.lower().array() <= inner.lower().array()).all() ||
      !(inner.upper().array() <= outer.upper().array()).all()) {
    throw CertificateRejected("a domain of the certificate is outside the box that should hold it");
  }
  // Any two points that the question allows have a slope of at least 0.
  Witness witness{inner.lower(), question.inputs.empty() ? inner.upper() : inner.lower()};
  for (const Index k : question.inputs) {
    witness.y[k] = inner.upper()[k];
  }
  Bracket bracket(0, wide_.bracket.upper(), std::move(witness));
  bracket.randomised_ = wide_.bracket.randomised();
  return {question, std::move(bracket)};
}

}  // namespace kinkbound::proof
