#include "translator.h"

#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

#include "machine.h"

namespace sim {
namespace {

// Returns a socket that is the translator's standard input and output. It ends when that closes.
int StartTranslator() {
  // As `python -m`, but without the program's folder on the path, where a file may hide a module.
  const char* script =
      "import sys; sys.path = [folder for folder in sys.path if folder]\n"
      "import runpy; runpy.run_module('tf_int64_sim.ptx', run_name='__main__')";
  const char* arguments[] = {settings().python.c_str(), "-c", script, settings().cache.c_str(),
                             nullptr};

  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) Unsupported("a lack of sockets");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  pid_t child;
  if (posix_spawn(&child, arguments[0], &actions, nullptr, const_cast<char**>(arguments),
                  environ)) {
    Unsupported("running without " + settings().python);
  }
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  return ends[0];
}

}  // namespace

void RunTranslator(const std::string& image, const std::string& kernel, const std::string& out) {
  static int translator;
  static pid_t owner;  // A forked process starts its own.
  if (owner != getpid()) {
    translator = StartTranslator();
    owner = getpid();
  }
  const std::string request = Cat(image, " ", out, " ", kernel, "\n");
  while (send(translator, request.data(), request.size(), MSG_NOSIGNAL) < 0 && errno == EINTR) {
    continue;
  }
  // A NUL ends the answer. Text before it is whatever Python's start-up may have printed.
  for (char answer = 1; answer;) {
    const ssize_t received = recv(translator, &answer, 1, 0);
    if (received == 0 || (received < 0 && errno != EINTR)) return;
  }
}

}  // namespace sim
