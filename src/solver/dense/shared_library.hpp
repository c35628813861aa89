// A library that is loaded on first use, so that runs which do not need it do not pay for it.
#pragma once

#include <string>
#include <vector>

namespace pairsum::solver {

/// It is never unloaded.
class SharedLibrary {
 public:
  /// Takes the first of `files` that loads, or throws an `Error` that ends with `remedy`.
  SharedLibrary(const std::vector<std::string>& files, const std::string& remedy);

  /// Null if the library lacks it.
  template <class Function>
  [[nodiscard]] Function* find(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name, false));
  }
  /// Throws `Error` instead.
  template <class Function>
  [[nodiscard]] Function* get(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name, true));
  }

  /// The folder that it was found in, with a final slash.
  [[nodiscard]] std::string folder() const;

 private:
  [[nodiscard]] void* address_of(const char* name, bool needed) const;

  void* handle_ = nullptr;
  std::string file_;
};

}  // namespace pairsum::solver
