#include "core/control_groups.hpp"

#include <fstream>

namespace pairsum {

std::vector<ControlGroup> control_groups(const std::string& controller, const std::string& root) {
  const std::string mount = root + "/sys/fs/cgroup";
  const std::string own_mount = mount + "/" + controller;
  const std::string listed = "," + controller + ",";
  std::vector<ControlGroup> groups;
  // Each line is "number:controllers:path", with no controllers in version 2.
  std::ifstream membership(root + "/proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string path;
  while (std::getline(membership, number, ':') && std::getline(membership, controllers, ':') &&
         std::getline(membership, path)) {
    const int version = controllers.empty() ? 2 : 1;
    if (version == 1 && ("," + controllers + ",").find(listed) == std::string::npos) continue;
    while (true) {
      groups.push_back({(version == 1 ? own_mount : mount) + path, version});
      const std::size_t slash = path.rfind('/');
      if (slash == std::string::npos) break;
      path.resize(slash);
    }
  }
  return groups;
}

}  // namespace pairsum
