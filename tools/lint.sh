# Part of ./dev: formats and checks the sources.

cpp_files() {
  find bench cmake examples include src tests -name "$1"
}

clang_format_all() {
  cpp_files '*.[ch]pp' | xargs -d '\n' clang-format "$@"
}

check_include_order() {
  local modules status=0
  read -ra modules < <(sed -n 's/^set(KINKBOUND_MODULES \(.*\))$/\1 commands cli python/p' CMakeLists.txt)
  while ((${#modules[@]} > 1)); do
    local module=${modules[0]}
    modules=("${modules[@]:1}")
    if grep -srnE "#include \"($(IFS='|'; echo "${modules[*]}"))/" "src/$module"; then
      echo "src/$module includes a later module" >&2
      status=1
    fi
  done
  return $status
}

# These drop a NaN. A call with a stated type is for integers, and one by rows follows a test.
check_extremes_in_proofs() {
  if grep -rnE 'std::(max|min)\(|\.(max|min)Coeff\(\)' src/proof | grep -v 'rowwise()'; then
    echo "in src/proof, use the functions of proof/arithmetic/extremes.hpp" >&2
    return 1
  fi
}

# What the compiler is given: a unity file for each module and each folder of tests, so that heavy
# headers are parsed few times, and the sources that are compiled apart.
translation_units() {
  sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' build-checked/compile_commands.json |
    grep -vE '/generated/|/nanobind-static\.dir/' | sort -u
}

check_all_cpp_is_compiled() {
  local reached file status=0
  reached=$(translation_units; translation_units | grep '\.cxx$' | xargs -d '\n' cat)
  while read -r file; do
    if [[ $reached != *"/$file"* ]]; then
      echo "$file is in no target, so clang-tidy cannot see it" >&2
      status=1
    fi
  done < <(cpp_files '*.cpp')
  return $status
}

clang_tidy_all() {
  configure_with_python checked
  cmake --build build-checked --target generated/kinkbound_onnx.pb.h
  check_all_cpp_is_compiled
  translation_units | xargs -d '\n' -n 1 -P "$jobs" clang-tidy -p build-checked --quiet
}

# Scripts in different folders may share a name, so each folder is checked alone.
mypy_all() {
  local folder
  for folder in python bench examples tools; do
    find "$folder" -name '*.py' -print0 -o -name '*.pyi' -print0 | xargs -0 -r .venv/bin/mypy
  done
}

lint() {
  need_packages clang-format clang-tidy
  need_python lint
  clang_format_all --dry-run --Werror
  check_include_order
  check_extremes_in_proofs
  .venv/bin/ruff format --check .
  .venv/bin/ruff check .
  mypy_all
  clang_tidy_all
}

format() {
  need_packages clang-format
  need_python lint
  clang_format_all -i
  .venv/bin/ruff check -q --select I --fix .
  .venv/bin/ruff format .
}
