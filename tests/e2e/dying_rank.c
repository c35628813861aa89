// Preloaded, it kills the rank DYING_RANK when that has written half of its rows of a result.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

ssize_t pwrite(int file, const void* bytes, size_t count, off_t offset) {
  ssize_t (*real)(int, const void*, size_t, off_t) = dlsym(RTLD_NEXT, "pwrite");
  const char* rank = getenv("OMPI_COMM_WORLD_RANK");
  const char* dying = getenv("DYING_RANK");
  if (rank == NULL || dying == NULL || strcmp(rank, dying) != 0 || count < 100000) {
    return real(file, bytes, count, offset);
  }
  real(file, bytes, count / 2, offset);
  return raise(SIGKILL);
}
