#include "kinkbound/gate.hpp"

#include "base/require.hpp"
#include "model/question.hpp"

namespace kinkbound {
namespace {

bool same_entries(const Vector& a, const Vector& b) { return a.size() == b.size() && a == b; }

bool same_domain(const Domain& a, const Domain& b) {
  return a.kind() == b.kind() && a.radius() == b.radius() && same_entries(a.center(), b.center()) &&
         same_entries(a.lower(), b.lower()) && same_entries(a.upper(), b.upper());
}

}  // namespace

Verdict at_most_verdict(const Bracket& bracket, double limit) {
  if (bracket.upper() <= limit) {
    return Verdict::proved;
  }
  return bracket.lower() > limit ? Verdict::refuted : Verdict::undecided;
}

void require_same_question(const Graph& graph, const Question& answered, const Question& asked) {
  const auto checked = [&](const Question& question) {
    Question result = checked_question(graph.inputs(), graph.outputs(), question);
    if (graph.outputs() == 1) {
      result.output.reset();
    }
    return result;
  };
  const Question a = checked(answered);
  const Question b = checked(asked);
  const auto require_same = [](bool same, std::string_view what) {
    if (!same) {
      throw CertificateRejected(fmt::format("it answers another question, which has {}", what));
    }
  };
  require_same(same_domain(a.domain, b.domain),
               "another `domain`: " + a.domain.describe(graph.inputs()));
  require_same(a.norm == b.norm, "another `norm`");
  require_same(a.metric == b.metric, "another `metric`");
  require_same(a.output == b.output && a.margin == b.margin, "another `output` or `margin`");
  require_same(a.output_norm == b.output_norm, "another `output_norm`");
  require_same(same_entries(a.input_scale, b.input_scale), "another `input_scale`");
  require_same(same_entries(a.output_scale, b.output_scale), "another `output_scale`");
  require_same(a.inputs == b.inputs, "other inputs that may differ");
}

}  // namespace kinkbound
