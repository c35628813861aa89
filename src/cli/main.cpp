#include "cli/run.hpp"

int main(int argc, char** argv) { return pairsum::cli::run(argc, argv); }
