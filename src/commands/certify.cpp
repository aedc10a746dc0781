#include "kinkbound/certify.hpp"

#include <filesystem>

#include "analysis/verdicts.hpp"
#include "base/parallel.hpp"
#include "base/run_monitor.hpp"
#include "commands/question_options.hpp"
#include "commands/shared_options.hpp"
#include "formats/containers/file.hpp"
#include "report/certify.hpp"
#include "report/figures.hpp"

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

OptionGroup certify_report_options() {
  return {"Report",
          {{"by_layer", "",
            "Also bracket the network up to each layer,\n"
            "in at most half of the time"},
           {"html", "FILE", "Also save the result as one page with plots"}}};
}

/// Takes the layers' time out of `options`.
std::vector<LayerBracket> layers_first(const Graph& graph, const std::vector<Domain>& domains,
                                       CertifyOptions& options) {
  require(domains.size() == 1, "`by_layer` takes one domain, but this is a union of {} boxes",
          domains.size());
  CertifyOptions own = options;
  own.question.domain = domains[0];
  own.time_limit /= own.time_limit > 0 ? 2 : 1;
  const RunMonitor clock(options.run);
  std::vector<LayerBracket> layers = certify_layers(graph, own);
  options.time_limit -= std::clamp(clock.seconds(), 0.0, std::max(own.time_limit, 0.0));
  return layers;
}

Exit run_certify(Call& call) {
  call.require_writable("html", {"MODEL", "certificate"});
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
  report::Brackets found;
  if (call.flag("by_layer")) {
    found.layers = layers_first(model.graph, domains, options);
  }
  UnionResult result = certify_union(model.graph, domains, options);
  found.searches = std::move(result.parts);
  for (size_t k = 0; k < domains.size(); ++k) {
    options.question.domain = domains[k];
    found.parts.push_back({options.question, found.searches[k].bracket});
  }
  if (options.at_most) {
    found.claim = {*options.at_most, union_verdict(found.parts, *options.at_most)};
  }
  call.report(report::brackets_text, report::brackets_json, call["MODEL"], model, found);
  keep_certificate(call, std::move(result.certificate));
  if (found.layers || call.has("html")) {
    const std::string& file = call["MODEL"];
    call.report_page("Lipschitz constant of " + std::filesystem::path(file).filename().string(),
                     [&] { return report::certify_html(file, model, found); });
  } else if (domains.size() == 1) {
    call.report_figure([&] { return report::bracket_figure(found.searches[0]); });
  }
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
               certify_report_options(),
               model_options()},
    .examples = {"model.onnx --certificate model.cert", "model.onnx --quick --json",
                 "model.onnx --by-layer --html model.html",
                 "model.onnx --domain box:-1,1 --norm inf --margin 0,1",
                 "model.onnx --domain ball:0.5 --center image.npy --at-most 20",
                 "controller.onnx --lower=-1,-8 --upper 1,8 --input 1 --output-scale 2",
                 "weights.safetensors --layers mlp.fc1,mlp.fc2 --activation gelu"},
    .run = run_certify,
});

}  // namespace
}  // namespace kinkbound::commands
