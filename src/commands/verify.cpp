#include <algorithm>

#include "analysis/values/survey.hpp"
#include "analysis/verdicts.hpp"
#include "base/require.hpp"
#include "commands/list_options.hpp"
#include "commands/question_options.hpp"
#include "commands/shared_options.hpp"
#include "commands/value_options.hpp"
#include "formats/stored/earlier.hpp"
#include "proof/certificate/bundle.hpp"
#include "report/certify.hpp"
#include "report/diff.hpp"
#include "report/gains.hpp"
#include "report/values.hpp"

namespace kinkbound::commands {
namespace {

/// The question that the options ask, on each of its domains. Empty if none of them is given.
std::vector<Question> demanded_questions(const Call& call, const GraphModel& model) {
  bool given = has_domain(call);
  for (const OptionGroup& group : {question_options(), measure_options()}) {
    for (const Option& option : group.options) {
      given = given || call.has(option.name);
    }
  }
  std::vector<Question> questions;
  for (Domain& domain : given ? domains_from(call, model) : std::vector<Domain>()) {
    questions.push_back(questions.empty() ? question_from(call, model) : questions[0]);
    questions.back().domain = std::move(domain);
  }
  return questions;
}

void require_demanded(const Graph& graph, const std::vector<Question>& answered,
                      const std::vector<Question>& demanded) {
  if (!demanded.empty() && answered.size() != demanded.size()) {
    throw CertificateRejected(
        fmt::format("it answers another question, whose `domain` has {} parts and not {}",
                    answered.size(), demanded.size()));
  }
  for (size_t k = 0; k < demanded.size(); ++k) {
    require_same_question(graph, answered[k], demanded[k]);
  }
}

/// A gate must not pass on a certificate that has nothing to say to it.
void reject_options(const Call& call, std::initializer_list<const char*> names,
                    const char* proves) {
  for (const char* name : names) {
    if (call.has(name)) {
      throw CertificateRejected(
          fmt::format("it proves {}, to which `{}` does not apply", proves, name));
    }
  }
}

/// None unless a limit is given. It is undecided while the options leave the model's reading open.
template <typename Limit, typename Judge>
std::optional<report::Gate> stored_gate(const GraphModel& model, std::optional<Limit> limit,
                                        const Judge& judge) {
  const bool stated = std::ranges::none_of(model.guesses, io::is_open);
  return gate_of(limit, limit && stated ? judge(*limit) : Verdict::undecided);
}

Exit gate_exit(const std::optional<report::Gate>& gate) {
  return exit_for(gate ? std::optional(gate->verdict) : std::nullopt);
}

Exit check_gains(Call& call, const GraphModel& model, std::string_view bytes,
                 const std::vector<Question>& demanded) {
  reject_options(call, {"at_most", "other", "states", "noise"}, "gains");
  const Gains gains = verify_gains(model.graph, bytes, call.run_control());
  require_demanded(model.graph, {gains.question}, demanded);
  const auto gate = stored_gate(model, within_from(call),
                                [&](Limits limits) { return within_verdict(gains, limits); });
  call.report(report::gains_text, report::gains_json, call["MODEL"], model, gains, nullptr, gate);
  call.report_page("",
                   [&] { return report::gains_html(call["MODEL"], model, gains, nullptr, gate); });
  return gate_exit(gate);
}

Exit check_range(Call& call, const GraphModel& model, std::string_view bytes,
                 const std::vector<Question>& demanded) {
  reject_options(call, {"at_most", "other", "states", "noise"}, "ranges");
  const OutputRanges ranges = verify_range(model.graph, bytes, call.run_control());
  require_demanded(model.graph, {ranges.question}, demanded);
  const report::RangeReport report{call["MODEL"], model, ranges, std::nullopt,
                                   stored_gate(model, within_from(call), [&](Limits limits) {
                                     return within_verdict(ranges, limits);
                                   })};
  call.report(report::range_text, report::range_json, report);
  call.report_page("", [&] { return report::range_html(report); });
  return gate_exit(report.gate);
}

/// `states` and `noise` demand a question too.
void require_same_states(const Call& call, GraphModel& model,
                         const std::optional<NoisyStates>& around, std::string_view norm_option) {
  if (!call.has("states") && !call.has("noise")) {
    return;
  }
  require(call.has("states"), "`noise` goes with `states`");
  const NoisyStates asked = noisy_states_from(call, "states", norm_option, model);
  if (!around || around->states.rows() != asked.states.rows() || around->states != asked.states) {
    throw CertificateRejected("it answers another question, which has other `states`");
  }
  if (around->noise != asked.noise || around->norm != asked.norm) {
    throw CertificateRejected(
        "it answers another question, which has another `noise` or another shape of it");
  }
}

Exit check_sensitivity(Call& call, GraphModel model, std::string_view bytes,
                       std::vector<Question> demanded) {
  reject_options(call, {"within", "other"}, "changes under noise");
  const Sensitivity changes = verify_sensitivity(model.graph, bytes, call.run_control());
  // Here `norm` is the noise's shape, as it is for the command that saved the certificate.
  const char* norm_option = call.has("noise_norm") ? "noise_norm" : "norm";
  if (call.has(norm_option) && norm_from(call, norm_option) != changes.around.norm) {
    throw CertificateRejected("it answers another question, whose noise has another shape");
  }
  require_same_states(call, model, changes.around, norm_option);
  demanded.resize(demanded.empty() && call.has("states") ? 1 : demanded.size());
  for (Question& question : demanded) {
    question.norm = changes.question.norm;
  }
  require_demanded(model.graph, {changes.question}, demanded);
  const report::SensitivityReport report{
      call["MODEL"], model, changes, std::nullopt,
      stored_gate(model, call.number("at_most"),
                  [&](double limit) { return at_most_verdict(changes, limit); })};
  call.report(report::sensitivity_text, report::sensitivity_json, report);
  call.report_page("", [&] { return report::sensitivity_html(report); });
  return gate_exit(report.gate);
}

Exit check_difference(Call& call, GraphModel model, std::string_view bytes,
                      std::vector<Question> demanded) {
  reject_options(call, {"within"}, "a difference");
  require(call.has("other"), "the certificate compares two networks: give the second as `other`");
  const GraphModel other = graph_from(call, "other", io::Purpose::certificate);
  const DiffResult result = verify_diff(model.graph, other.graph, bytes, call.run_control());
  require_same_states(call, model, result.around, "noise_norm");
  demanded.resize(demanded.empty() && call.has("states") ? 1 : demanded.size());
  require_demanded(model.graph, {result.question}, demanded);
  const DiffBounds largest = result.largest.value_or(DiffBounds{0, HUGE_VAL});
  const auto judge = [&](double limit) {
    return std::ranges::any_of(other.guesses, io::is_open)
               ? Verdict::undecided
               : bounds_verdict(largest.lower, largest.upper, limit);
  };
  const report::DiffReport report{{call["MODEL"], model},
                                  {call["other"], other},
                                  result,
                                  stored_gate(model, call.number("at_most"), judge),
                                  true};
  call.report(report::diff_text, report::diff_json, report);
  call.report_page("", [&] { return report::diff_html(report); });
  return gate_exit(report.gate);
}

Exit check_brackets(Call& call, GraphModel model, std::string_view bytes,
                    const std::vector<Question>& demanded) {
  reject_options(call, {"within", "other", "states", "noise"}, "a Lipschitz constant");
  report::Brackets proved{verify_union(model.graph, bytes, call.run_control())};
  std::vector<Question> answered;
  for (const VerifyResult& part : proved.parts) {
    answered.push_back(part.question);
  }
  require_demanded(model.graph, answered, demanded);
  if (const auto guess = margin_guess(answered[0], model.head)) {
    model.guesses.push_back(*guess);
  }
  if (const std::optional<double> limit = call.number("at_most")) {
    const bool stated = std::ranges::none_of(model.guesses, io::is_open);
    proved.claim = {*limit, stated ? union_verdict(proved.parts, *limit) : Verdict::undecided};
  }
  call.report(report::brackets_text, report::brackets_json, call["MODEL"], model, proved);
  return exit_for(proved.claim ? std::optional(proved.claim->verdict) : std::nullopt);
}

Exit check_reading(Call& call, const GraphModel& model, std::string_view bytes,
                   const std::vector<Question>& demanded) {
  if (const std::optional<analysis::ValueKind> kind = analysis::value_kind(bytes)) {
    if (kind == analysis::ValueKind::range) {
      return check_range(call, model, bytes, demanded);
    }
    return (kind == analysis::ValueKind::change ? check_sensitivity : check_difference)(
        call, model, bytes, demanded);
  }
  return proof::bundle_kind(bytes) == proof::Bundle::Kind::gains
             ? check_gains(call, model, bytes, demanded)
             : check_brackets(call, model, bytes, demanded);
}

/// A certificate from version 0.2 or before is about what the same options meant then.
Exit check_either_reading(Call& call, const GraphModel& model, std::string_view bytes,
                          const std::vector<Question>& demanded) {
  std::string reason;
  try {
    return check_reading(call, model, bytes, demanded);
  } catch (const CertificateRejected& rejection) {
    reason = rejection.what();
  }
  for (const Guess& guess : model.guesses) {
    reason +=
        io::is_open(guess) ? fmt::format("; {} was a guess: {}", guess.subject, guess.remedy) : "";
  }
  std::string earlier_reason;
  for (const auto& read : io::stored::earlier_readings(model)) {
    try {
      GraphModel earlier = read();
      name_after_lists(call, earlier);
      return check_reading(call, earlier, bytes, demanded_questions(call, earlier));
    } catch (const CertificateRejected& rejection) {
      earlier_reason = reason.starts_with(rejection.what()) ? earlier_reason : rejection.what();
    } catch (const InputError&) {
      continue;  // the options do not fit that reading
    }
  }
  if (!earlier_reason.empty()) {
    reason += "; and for the model as version 0.2 read it, " + earlier_reason;
  }
  throw CertificateRejected(reason);
}

Exit run_verify(Call& call) {
  static_cast<void>(call.number("at_most"));  // a bad one is refused before the work
  static_cast<void>(within_from(call));
  const GraphModel model = graph_from(call, "MODEL", io::Purpose::certificate);
  const std::vector<Question> demanded = demanded_questions(call, model);
  try {
    return call.parse("CERTIFICATE", [&](std::string_view bytes) {
      return check_either_reading(call, model, bytes, demanded);
    });
  } catch (const CertificateRejected& rejection) {
    call.report([] { return ""; },
                [&] { return report::rejection_json(call["MODEL"], model, rejection.what()); });
    throw CertificateRejected(fmt::format("{} is rejected: {}",
                                          call.text("CERTIFICATE").value_or("the certificate"),
                                          rejection.what()));
  }
}

OptionGroup demanding(OptionGroup group) {
  group.title = "Given any of these, exit 1 unless it answers just that question";
  return group;
}

const Registration kVerifyCommand({
    .rank = 20,
    .name = "verify",
    .summary = "Check a saved certificate against a network, with no solver",
    .groups = {{"Options",
                {kModelArgument,
                 {"CERTIFICATE", "", "A file that a command saved, with `certificate`"},
                 {"other", "MODEL", "The second network, for a certificate from diff"},
                 {"at_most", "L",
                  "Exit 0 if it proves that the constant, the changes or the difference\n"
                  "is at most L, 1 if it proves the opposite, and 3 if neither"},
                 {"within", "LO,HI", "The same for ranges or gains from LO to HI"},
                 kThreadsOption}},
               demanding(domain_options()),
               demanding(question_options()),
               demanding(measure_options()),
               demanding(
                   {"",
                    {{"states", "FILE", "The states, for a certificate from sensitivity or diff"},
                     kNoiseOption,
                     {"noise_norm", "NORM", "inf for a box (default), 2 for an ellipsoid, or 1"}}}),
               model_options()},
    .examples = {"model.onnx model.cert", "model.onnx model.cert --domain box:0,1 --at-most 20",
                 "weights.safetensors weights.cert --activation gelu"},
    .run = run_verify,
});

}  // namespace
}  // namespace kinkbound::commands
