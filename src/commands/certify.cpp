#include "kinkbound/certify.hpp"
#include "base/parallel.hpp"
#include "commands/question_options.hpp"
#include "commands/shared_options.hpp"
#include "io/file.hpp"
#include "report/certify.hpp"
#include "report/figures.hpp"
#include "study/verdicts.hpp"

namespace kinkbound::commands {
namespace {

constexpr std::int64_t kMostMegabytes = std::int64_t{1} << 30;

CertifyOptions certify_options_from(const Call& call) {
  CertifyOptions options;
  options.gap = call.number("gap").value_or(options.gap);
  options.time_limit = call.number("time_limit").value_or(options.time_limit);
  if (const auto megabytes = call.integer("memory_limit", 1, kMostMegabytes)) {
    options.memory_limit = *megabytes * kMegabyte;
  }
  options.quick = call.flag("quick");
  options.at_most = call.number("at_most");
  options.certificate = wants_certificate(call);
  options.seed = call.integer("seed").value_or(0);
  options.run = call.run_control();
  return options;
}

OptionGroup search_options() {
  return {"Search",
          {{"gap", "G", "Stop once upper <= (1 + G) * lower (default: 0.001)"},
           {"time_limit", "SECONDS", "Stop then, with a valid bracket (default: 10)"},
           {"memory_limit", "MB", "Memory for the search tree (default: 2048)"},
           {"quick", "", "One relaxation and a witness search; no branching"},
           {"at_most", "L",
            "Decide whether the constant is at most L:\n"
            "exit 0 if so, 1 if not, 3 if undecided"},
           kCertificateOption,
           {"seed", "N", "Seed of the random starts (default: 0)"},
           kThreadsOption}};
}

Exit run_certify(Call& call) {
  CertifyOptions options = certify_options_from(call);
  const GraphModel model = [&] {
    const ThreadBudget budget(options.run.threads);
    return graph_from(call);
  }();
  options.question = question_from(call, model);
  if (const auto guess = margin_guess(options.question, model.head)) {
    io::require_nothing_open({*guess});
  }
  const std::vector<Domain> domains = domains_from(call, model);
  call.begin_work();
  UnionResult result = certify_union(model.graph, domains, options);
  report::Brackets found{{}, std::move(result.parts)};
  for (size_t k = 0; k < domains.size(); ++k) {
    options.question.domain = domains[k];
    found.parts.push_back({options.question, found.searches[k].bracket});
  }
  if (options.at_most) {
    found.claim = {*options.at_most, union_verdict(found.parts, *options.at_most)};
  }
  call.report(report::brackets_text, report::brackets_json, call["MODEL"], model, found);
  if (domains.size() == 1) {
    call.report_figure([&] { return report::bracket_figure(found.searches[0]); });
  }
  keep_certificate(call, std::move(result.certificate));
  return exit_for(found.claim ? std::optional(found.claim->verdict) : std::nullopt);
}

const Registration kCertifyCommand({
    .rank = 10,
    .name = "certify",
    .summary = "Prove a bracket on a network's Lipschitz constant",
    .groups = {{"Options", {kModelArgument}},
               domain_options(),
               question_options(),
               measure_options(),
               search_options(),
               model_options()},
    .examples = {"model.onnx --certificate model.cert", "model.onnx --quick --json",
                 "model.onnx --domain box:-1,1 --norm inf --margin 0,1",
                 "model.onnx --domain ball:0.5 --center image.npy --at-most 20",
                 "controller.onnx --lower=-1,-8 --upper 1,8 --input 1 --output-scale 2",
                 "weights.safetensors --layers mlp.fc1,mlp.fc2 --activation gelu"},
    .run = run_certify,
});

}  // namespace
}  // namespace kinkbound::commands
