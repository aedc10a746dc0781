#include "cli/shared_options.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "base/parallel.hpp"
#include "base/require.hpp"
#include "cli/terminal.hpp"
#include "io/head.hpp"
#include "io/read_model.hpp"
#include "report/text.hpp"

namespace kinkbound::cli {
namespace {

constexpr int kMostThreads = 1024;

// OpenBLAS reserves 128 MB of addresses for each thread, and retries for ever if it cannot.
void require_address_space(int threads) {
  constexpr rlim_t kMegabytesPerThread = 192;
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) {
    return;
  }
  const ThreadBudget budget(threads);
  const rlim_t megabytes = limit.rlim_cur >> 20U;
  require(megabytes >= kMegabytesPerThread * ThreadBudget::current(),
          "out of memory: 'ulimit -v' allows {} MB, but each thread needs {} MB; raise it, or "
          "lower --threads",
          megabytes, kMegabytesPerThread);
}

Vector center_from(const Arguments& arguments) {
  if (!arguments.has("--center")) {
    return {};
  }
  const Matrix point = read_matrix(arguments["--center"]);
  require(point.size() > 0, "{}: the center has no coordinates", arguments["--center"]);
  return Eigen::Map<const Vector>(point.data(), point.size());
}

std::string head_from(const Arguments& arguments) {
  std::string head = arguments.text("--head").value_or("");
  try {
    if (arguments.has("--head") && head != "keep" && head != "drop") {
      Activation::named(head);
    }
  } catch (const InputError& error) {
    refuse("--head must be keep, drop or an activation: {}", error.what());
  }
  return head;
}

template <typename Choice>
Choice choice_from(const Arguments& arguments, std::string_view option,
                   const char* (*name_of)(Choice), std::initializer_list<Choice> choices) {
  std::string names;
  for (const Choice choice : choices) {
    if (!arguments.has(option) || arguments[option] == name_of(choice)) {
      return choice;
    }
    names += fmt::format("{}{}", names.empty() ? "" : ", ", name_of(choice));
  }
  refuse("{} is '{}', but must be one of {}", option, arguments[option], names);
}

}  // namespace

OptionGroup model_options() {
  return {"Reading the model",
          {{"--head", "CHOICE",
            "keep or drop (default) a final sigmoid, tanh or ReLU; or an\n"
            "activation to add after the last layer of bare weights"},
           {"--strict", "", "Refuse a file that cannot be read without a guess"},
           {"--activation", "NAME",
            "For bare weights: relu (default at two layers), relu6, abs,\n"
            "leaky_relu[:SLOPE], hardtanh, hardsigmoid, identity, tanh,\n"
            "sigmoid, gelu, gelu_tanh, silu, softplus, softsign,\n"
            "elu[:ALPHA] or pwl:BREAKPOINTS:SLOPES:VALUE"},
           {"--layers", "FIRST,SECOND,...",
            "The layers in order, each as NAME[.T][+BIAS] (a tensor's name\n"
            "or prefix; .T for inputs x outputs), or by their numbers"},
           {"--graph-output", "NAME", "Which tensor of the file's graph is the output"},
           {"--input-shape", "N,...", "The shape of one input, where the file leaves it open"},
           {"--nnet-scaling", "", "Apply the means and ranges in an NNet file's header"}}};
}

ReadOptions read_options_from(const Arguments& arguments) {
  ReadOptions options;
  if (arguments.has("--activation")) {
    options.activation = Activation::named(arguments["--activation"]);
  }
  if (const std::vector<std::string> layers = arguments.list("--layers"); !layers.empty()) {
    require(layers.size() >= 2, "--layers needs two or more values with commas between, not '{}'",
            layers[0]);
    options.layers = {layers[0], layers[1]};
    options.more_layers.assign(layers.begin() + 2, layers.end());
  }
  options.nnet_scaling = arguments.has("--nnet-scaling");
  options.head = head_from(arguments);
  options.graph_output = arguments.text("--graph-output").value_or("");
  for (const std::string& length : arguments.list("--input-shape")) {
    options.input_shape.push_back(parse_integer("--input-shape", length, 1));
  }
  options.strict = arguments.has("--strict");
  return options;
}

GraphModel graph_from(const Arguments& arguments, std::string_view name) {
  return read_graph(arguments[name], read_options_from(arguments));
}

GraphModel two_layers_from(const Arguments& arguments, std::string_view name) {
  io::ModelRequest request = read_options_from(arguments);
  request.two_layers = true;
  return io::read_request(arguments[name], request);
}

Model model_from(const Arguments& arguments, std::string_view name) {
  return io::two_layer_model(two_layers_from(arguments, name));
}

OptionGroup domain_options() {
  return {"Where",
          {{"--domain", "DOMAIN", "all (default), ball:R, sphere, box:LO,HI or FILE.vnnlib"},
           {"--center", "FILE", "The ball's center, as npy, npz or CSV (default: the origin)"}}};
}

Domain domain_from(const Arguments& arguments) {
  const std::string text = arguments.text("--domain").value_or("all");
  const std::string size = text.substr(text.find(':') + 1);
  if (text.starts_with("ball:")) {
    return Domain::ball(parse_number("--domain ball:R", size), center_from(arguments));
  }
  require(!arguments.has("--center"), "--center moves a ball: give --domain ball:R as well");
  if (text.starts_with("box:")) {
    const char* form = "--domain box:LO,HI";
    const auto [lower, upper] = parse_pair(form, size);
    return Domain::box(parse_number(form, lower), parse_number(form, upper));
  }
  if (text == "all" || text == "sphere") {
    return text == "all" ? Domain() : Domain::sphere();
  }
  std::error_code ignored;
  require(text.ends_with(".vnnlib") || std::filesystem::exists(text, ignored),
          "--domain is '{}', but must be all, ball:R, sphere, box:LO,HI or FILE.vnnlib", text);
  return read_vnnlib(text);
}

OptionGroup question_options() {
  return {"Which constant",
          {{"--norm", "NORM", "2 (default), inf or 1, on both inputs and outputs"},
           {"--metric", "METRIC", "On the sphere: chord (default) or geodesic"},
           {"--output", "K", "Only output K, counted from 0 (default: all together)"},
           {"--margin", "I,J", "Output I minus output J"}}};
}

Question question_from(const Arguments& arguments) {
  Question question;
  question.domain = domain_from(arguments);
  question.norm =
      choice_from(arguments, "--norm", report::norm_name, {Norm::l2, Norm::linf, Norm::l1});
  question.metric =
      choice_from(arguments, "--metric", report::metric_name, {Metric::chord, Metric::geodesic});
  question.output = arguments.integer("--output");
  if (arguments.has("--margin")) {
    const auto [first, second] = parse_pair("--margin", arguments["--margin"]);
    question.margin = {parse_integer("--margin", first), parse_integer("--margin", second)};
  }
  return question;
}

RunControl run_control_from(const Arguments& arguments) {
  const auto threads =
      static_cast<int>(arguments.integer("--threads", 0, kMostThreads).value_or(0));
  require_address_space(threads);
  return {.threads = threads, .stop = interrupted, .progress = live_line()};
}

void require_writable(const Arguments& arguments, std::string_view name,
                      std::initializer_list<std::string_view> inputs) {
  namespace fs = std::filesystem;
  if (!arguments.has(name)) {
    return;
  }
  const fs::path path = arguments[name];
  const std::string place = fmt::format("{}: cannot write to '{}'", name, path.string());
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  require(fs::status_known(status), "{}: {}", place, error.message());
  require(path.has_filename() && !fs::is_directory(status), "{}: name a file, not a folder", place);
  if (fs::is_other(status)) {  // a pipe or a device, which is written to directly
    const bool writable = access(path.c_str(), W_OK) == 0;
    require(writable, "{}: {}", place, std::strerror(errno));
    return;
  }
  // Two outputs may not exist yet, so names are compared as well as files.
  const auto is_same = [&](const fs::path& other) {
    return fs::equivalent(path, other, error) ||
           fs::weakly_canonical(fs::absolute(path, error), error) ==
               fs::weakly_canonical(fs::absolute(other, error), error);
  };
  for (const std::string_view input : inputs) {
    require(!arguments.has(input) || !is_same(arguments[input]),
            "{}: it is also the file given as {}, and the same file cannot be both", place, input);
  }
  // Only making a file shows that one can be made: permissions do not tell of read-only disks.
  std::string probe = (path.parent_path() / ".kinkbound-XXXXXX").string();
  const int descriptor = mkstemp(probe.data());
  require(descriptor >= 0, "{}: {}", place, std::strerror(errno));
  close(descriptor);
  unlink(probe.c_str());
}

}  // namespace kinkbound::cli
