#include "formats/policy/normaliser_beside.hpp"

#include <algorithm>
#include <cctype>
#include <vector>

#include "base/printable.hpp"
#include "formats/containers/file.hpp"
#include "formats/policy/normaliser.hpp"

namespace kinkbound::io::policy {
namespace {

namespace fs = std::filesystem;

std::string lies_beside(const fs::path& file) {
  return fmt::format("{} lies beside it", printable(file.string()));
}

/// What a file's name says of its run: "rlmodel500steps" for rl_model_vecnormalize_500_steps.pkl.
std::string run_name(const fs::path& file) {
  std::string name = lower_case(file.stem().string());
  std::erase_if(name, [](unsigned char letter) { return letter < 128 && isalnum(letter) == 0; });
  for (const std::string_view word :
       {"normalizer", "normalization", "normalize", "normalise", "norm", "vec", "env", "stats"}) {
    if (const size_t place = name.find(word); place != std::string::npos) {
      name.erase(place, word.size());
    }
  }
  return name;
}

bool may_normalise(const fs::path& file, Index inputs) {
  std::error_code ignored;
  bool is_vec_normalize = false;
  try {
    return fs::is_regular_file(file, ignored) && parse_file(file, [&](std::string_view bytes) {
             is_vec_normalize = bytes.substr(0, 256).find("VecNormalize") != std::string::npos;
             const Normaliser read = is_vec_normalize ? parse_normaliser(bytes) : Normaliser();
             // A wrapper after it may stack frames, or leave out parts of a Dict.
             return read.mean.size() > 0 && (inputs % read.mean.size() == 0 || !read.keys.empty());
           });
  } catch (const InputError&) {
    return is_vec_normalize;
  }
}

}  // namespace

std::optional<std::string> vec_normalize_beside(const fs::path& policy, Index inputs) {
  if (policy.empty()) {
    return std::nullopt;
  }
  const fs::path folder = policy.parent_path();
  std::vector<fs::path> pickles;
  std::vector<fs::path> in_folders;
  Index policies = 0;
  std::error_code error;
  for (fs::directory_iterator next(folder / ".", error); !error && next != fs::directory_iterator();
       next.increment(error)) {
    const fs::path file = folder / next->path().filename();
    policies += file.extension() == ".zip" ? 1 : 0;
    if (file.extension() == ".pkl") {
      pickles.push_back(file);
    } else if (std::error_code ignored;
               next->is_directory(ignored) &&
               fs::exists(fs::path(file) += ".zip", ignored)) {  // the zoo's ENV/ and ENV.zip
      in_folders.push_back(file / "vecnormalize.pkl");
    }
  }
  const std::string run = run_name(policy);
  std::erase_if(pickles, [&](const fs::path& file) {
    return policies > 1 && run.find(run_name(file)) == std::string::npos;
  });
  const bool several = in_folders.size() > 1;
  std::erase_if(in_folders, [&](const fs::path& file) {
    return file.parent_path().filename() != policy.stem() &&
           (several || policy.stem() != "best_model");
  });
  std::ranges::sort(pickles, {},
                    [&](const fs::path& file) { return std::pair(run_name(file) != run, file); });
  pickles.insert(pickles.end(), in_folders.begin(), in_folders.end());
  const auto found =
      std::ranges::find_if(pickles, [&](const auto& file) { return may_normalise(file, inputs); });
  return found == pickles.end() ? std::nullopt : std::optional(lies_beside(*found));
}

std::optional<std::string> preprocessor_beside(const fs::path& policy) {
  constexpr std::string_view kModule = "policy";
  const std::string name = policy.filename().string();
  const size_t place = name.find(kModule);
  for (const char* module : {"observation_preprocessor", "state_preprocessor"}) {
    if (place == std::string::npos) {
      break;
    }
    const fs::path file =
        policy.parent_path() / std::string(name).replace(place, kModule.size(), module);
    if (std::error_code ignored; fs::exists(file, ignored)) {
      return lies_beside(file);
    }
  }
  return std::nullopt;
}

}  // namespace kinkbound::io::policy
