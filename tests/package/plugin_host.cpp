// Loads a plugin, runs it and unloads it, a few times. It links nothing of Tilery, so it keeps none of it loaded.

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <thread>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  for (int round = 0; round < 5; ++round) {
    void* plugin = dlopen(argv[1], RTLD_NOW);
    void* entry = plugin != nullptr ? dlsym(plugin, "run_kernel") : nullptr;
    if (entry == nullptr) {
      std::puts(dlerror());
      return 1;
    }
    // A thread that has run a kernel keeps the plugin loaded until it ends, for its thread-local destructors.
    bool is_right = false;
    std::thread([&] { is_right = reinterpret_cast<bool (*)()>(entry)(); }).join();
    if (!is_right || dlclose(plugin) != 0) return 1;
    usleep(20000);  // Lets the workers run on.
  }
}
