#include "cli/run.hpp"
#include "cli/stop.hpp"

namespace {

// The loader calls this before the libraries' initialisers, which can take a tenth of a second.
[[gnu::used, gnu::section(".preinit_array")]] void (*const first_call)(int, char**, char**) =
    [](int, char**, char**) { pairsum::cli::catch_stop_signal(); };

}  // namespace

int main(int argc, char** argv) { return pairsum::cli::run(argc, argv); }
