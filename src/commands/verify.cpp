#include <algorithm>

#include "commands/list_options.hpp"
#include "commands/question_options.hpp"
#include "commands/shared_options.hpp"
#include "proof/bundle.hpp"
#include "report/certify.hpp"
#include "report/gains.hpp"
#include "study/verdicts.hpp"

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

Exit check_gains(Call& call, const GraphModel& model, std::string_view bytes,
                 const std::vector<Question>& demanded) {
  if (call.has("at_most")) {
    throw CertificateRejected("it proves gains, and no constant that `at_most` could limit");
  }
  const Gains gains = verify_gains(model.graph, bytes, call.run_control());
  require_demanded(model.graph, {gains.question}, demanded);
  call.report(report::gains_text, report::gains_json, call["MODEL"], model, gains, nullptr);
  call.report_page("", [&] { return report::gains_html(call["MODEL"], model, gains, nullptr); });
  return Exit::answered;
}

Exit check_brackets(Call& call, GraphModel model, std::string_view bytes,
                    const std::vector<Question>& demanded) {
  report::Brackets proved{verify_model(model, bytes, call.run_control())};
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
  try {
    if (model.by_earlier_defaults) {
      GraphModel earlier = model.by_earlier_defaults();
      name_after_lists(call, earlier);
      return check_reading(call, earlier, bytes, demanded_questions(call, earlier));
    }
  } catch (const CertificateRejected& rejection) {
    if (reason != rejection.what()) {
      reason += fmt::format("; and for the model as version 0.2 read it, {}", rejection.what());
    }
  } catch (const InputError&) {
    throw CertificateRejected(reason);  // the options do not fit that reading
  }
  throw CertificateRejected(reason);
}

Exit run_verify(Call& call) {
  static_cast<void>(call.number("at_most"));  // a bad one is refused before the work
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
                 {"CERTIFICATE", "", "A file saved by certify or gains, with `certificate`"},
                 {"at_most", "L",
                  "Exit 0 if it proves that the constant is at most L,\n"
                  "1 if it proves the opposite, and 3 if neither"},
                 kThreadsOption}},
               demanding(domain_options()),
               demanding(question_options()),
               demanding(measure_options()),
               model_options()},
    .examples = {"model.onnx model.cert", "model.onnx model.cert --domain box:0,1 --at-most 20",
                 "weights.safetensors weights.cert --activation gelu"},
    .run = run_verify,
});

}  // namespace
}  // namespace kinkbound::commands
