#include "solver/dense/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include "pairsum/error.hpp"

namespace pairsum::solver {

SharedLibrary::SharedLibrary(const std::vector<std::string>& files, const std::string& remedy) {
  std::string cause;
  for (const std::string& file : files) {
    handle_ = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle_ != nullptr) break;
    if (cause.empty()) cause = dlerror();
  }
  if (handle_ == nullptr) throw Error("the solver cannot load " + cause + "; " + remedy);
  link_map* map = nullptr;
  if (dlinfo(handle_, RTLD_DI_LINKMAP, &map) == 0) file_ = map->l_name;
}

void* SharedLibrary::address_of(const char* name, bool needed) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr && needed) throw Error(file_ + " lacks the function " + name);
  return address;
}

std::string SharedLibrary::folder() const { return file_.substr(0, file_.rfind('/') + 1); }

}  // namespace pairsum::solver
