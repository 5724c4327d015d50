// usage: hazards CASE... Each case does what a careless sampler would disturb, and prints its name if all went well.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "burn.h"

#define CHECK(condition) \
  if (!(condition)) std::fprintf(stderr, "line %d: %s (%m)\n", __LINE__, #condition), std::abort()
#define FOR_A_WHILE for (double end = cpu_seconds() + length; cpu_seconds() < end;)

static double length = getenv("SECONDS_EACH") ? atof(getenv("SECONDS_EACH")) : 0.1;

static void in_two_threads(void (*body)()) {
  std::thread other(body);
  body();
  other.join();
}

static void system_calls() {
  int events = epoll_create1(0), zeros = open("/dev/zero", O_RDONLY);
  static char buffer[1 << 18];
  sem_t never;
  sem_init(&never, 0, 0);
  sigset_t none;
  sigemptyset(&none);
  const timespec moment = {0, 1000};
  epoll_event event;
  FOR_A_WHILE {
    for (int turn = 0; turn < 20000; turn++) sink = turn;
    CHECK(usleep(1) == 0);
    CHECK(ppoll(nullptr, 0, &moment, &none) == 0);
    CHECK(pselect(0, nullptr, nullptr, nullptr, &moment, nullptr) == 0);
    // A pending signal cuts this one short.
    CHECK(read(zeros, buffer, sizeof buffer) == sizeof buffer);
    CHECK(sem_timedwait(&never, &moment) == -1 && errno == ETIMEDOUT);
    if (rand() % 16 == 0) CHECK(epoll_wait(events, &event, 1, 1) == 0);
    errno = EDOM;
    for (int turn = 0; turn < 20000; turn++) sink = turn;
    CHECK(*(volatile int *)&errno == EDOM);
  }
}

static void allocate() {
  std::vector<void *> blocks(256);
  FOR_A_WHILE {
    for (size_t i = 0; i < blocks.size(); i++) free(blocks[i]), blocks[i] = malloc(1 + (i * i * i * 31) % 300000);
  }
  for (void *block : blocks) free(block);
}

static void open_library(const char *path) {
  void *library = dlopen(path, RTLD_LAZY);
  CHECK(library);
  ((void (*)(double))dlsym(library, "run"))(0.0001);
  dlclose(library);
}

static void open_libraries() { FOR_A_WHILE open_library("./first.so"), open_library("./second.so"); }

// The watcher is then often reading the library's code as it is closed.
static void sleep_in_libraries() {
  FOR_A_WHILE {
    void *library = dlopen("./first.so", RTLD_NOW);
    ((void (*)(int))dlsym(library, "doze"))(rand() % 100);
    dlclose(library);
  }
}

// It closes libraries while it holds the loader's lock.
static void probe_libraries() {
  auto probe = [](dl_phdr_info *library, size_t, void *) {
    void *handle = dlopen(library->dlpi_name, RTLD_LAZY | RTLD_NOLOAD);
    return handle ? dlclose(handle) : 0;
  };
  FOR_A_WHILE dl_iterate_phdr(probe, nullptr);
}

static KEPT void throw_from(int depth) {
  std::string cleaned(40, 'x');
  depth ? throw_from(depth - 1) : throw std::runtime_error(cleaned);
}

static void throw_and_catch() {
  FOR_A_WHILE {
    bool is_caught = false;
    try {
      throw_from(8);
    } catch (const std::runtime_error &) {
      is_caught = true;
    }
    CHECK(is_caught);
  }
}

static void fork_children() {
  for (int turn = 0; turn < 200 * length; turn++) {
    pid_t child = fork();
    if (!child) {
      open_library("./first.so");
      std::thread([] { BURN(0.0002); }).join();
      execl("/bin/true", "true", nullptr);
      _exit(1);
    }
    int status = 1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    if (turn % 8 == 0) CHECK(system("exit 3") == 3 << 8);
  }
}

static void communicate() {
  std::vector<double> values(1 << 12);
  for (int turn = 0; turn < 1000 * length; turn++) {
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_SELF, &copy);
    for (int i = 0; i < 50; i++) {
      MPI_Request request;
      double back[512];
      values[7] = turn + i;
      MPI_Irecv(back, 512, MPI_DOUBLE, 0, i, copy, &request);
      MPI_Send(values.data(), 512, MPI_DOUBLE, 0, i, copy);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      CHECK(back[7] == turn + i);
    }
    MPI_Comm_free(&copy);
    int one = 1, ranks;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (turn % 10 == 0) MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD), one -= ranks - 1;
    CHECK(one == 1);
  }
}

static std::atomic<int> caught[NSIG];

static void count_signal(int number) {
  caught[number]++;
  for (int turn = 0; turn < 20000; turn++) sink = turn;
}

static void own_signals() {
  struct sigaction action = {}, found;
  CHECK(sigaction(SIGURG, nullptr, &found) == 0 && found.sa_handler == SIG_DFL);
  action.sa_handler = count_signal;
  for (int number : {SIGPROF, SIGALRM, SIGVTALRM, SIGURG}) sigaction(number, &action, nullptr);
  itimerval often = {{0, 2000}, {0, 2000}}, never = {};
  for (int timer : {ITIMER_PROF, ITIMER_REAL, ITIMER_VIRTUAL}) setitimer(timer, &often, nullptr);
  int raised = 0;
  for (double end = cpu_seconds() + length; cpu_seconds() < end || !caught[SIGVTALRM]; raised++) {
    BURN(0.001);
    raise(SIGURG);
  }
  for (int timer : {ITIMER_PROF, ITIMER_REAL, ITIMER_VIRTUAL}) setitimer(timer, &never, nullptr);
  CHECK(caught[SIGURG] == raised && caught[SIGPROF] > 0 && caught[SIGALRM] > 0);
  // As Python's subprocess does.
  pid_t child = vfork();
  if (!child) signal(SIGURG, SIG_DFL), _exit(0);
  waitpid(child, nullptr, 0);
  CHECK(signal(SIGURG, SIG_DFL) == count_signal);
}

// As a thread does that serves the signals of a program.
static void wait_for_signals() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  const timespec moment = {0, 1000};
  FOR_A_WHILE {
    BURN(0.001);
    CHECK(sigtimedwait(&all, nullptr, &moment) == -1 && errno == EAGAIN);
  }
}

static void *spin_until_cancelled(void *) {
  for (;;) {
    BURN(0.0001);
    pthread_testcancel();
  }
}

static void start_threads() {
  for (int turn = 0; turn < 1000 * length; turn++) {
    pthread_t thread;
    void *result;
    pthread_create(&thread, nullptr, spin_until_cancelled, nullptr);
    if (turn % 2) usleep(300);
    pthread_cancel(thread);
    CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
  }
}

// Its stack has no room for a signal's frame.
static void run_coroutine() {
  const size_t page = sysconf(_SC_PAGESIZE);
  char *stack = (char *)mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(stack, page, PROT_NONE);
  ucontext_t caller, coroutine;
  FOR_A_WHILE {
    getcontext(&coroutine);
    coroutine.uc_stack = {stack + page, 0, 512};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, [] { for (int turn = 0; turn < 200000; turn++) sink = turn; }, 0);
    swapcontext(&caller, &coroutine);
  }
}

static KEPT void recurse(int depth) {
  if (depth) recurse(depth - 1); else BURN(length);
  sink = depth;
}

int main(int count, char **words) {
  const std::map<std::string, void (*)()> cases = {
      {"system-calls", system_calls},
      {"malloc", [] { in_two_threads(allocate); }},
      {"dlopen", [] { in_two_threads(open_libraries); }},
      {"dlclose", [] { in_two_threads(sleep_in_libraries); }},
      {"loader", probe_libraries},
      {"exceptions", [] { in_two_threads(throw_and_catch); }},
      {"fork", fork_children},
      {"mpi", communicate},
      {"signals", own_signals},
      {"sigwait", [] { std::thread(wait_for_signals).join(); }},
      {"cancel", start_threads},
      {"coroutine", run_coroutine},
      {"recursion", [] { recurse(5000); }},
  };
  int rank, provided;
  MPI_Init_thread(&count, &words, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 1; i < count; i++) {
    cases.at(words[i])();
    if (rank == 0) std::printf("%s ", words[i]);
  }
  return MPI_Finalize();
}
