/* What the gate tells the layer while that samples. Only the gate can stand in for the C library's functions. */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>

/* It is ignored by default, so one that outlives our handler harms nobody, and it is not queued. */
#define SAMPLE_SIGNAL SIGURG

/* A thread of the program's. MPI's own threads have none. */
struct life {
  struct life *next, **link;
  pid_t id;
  pthread_t handle;
  /* It has blocked the signal. */
  int is_deaf;
  /* NULL unless it is being sampled. */
  struct sampled *sampled;
  void *(*routine)(void *), *argument;
};

struct hooks {
  /* Held while `lives` is used, and around `born` and `ending`. */
  pthread_mutex_t lock;
  struct life *lives;
  struct life *(*own_life)(void);
  int (*is_within_mpi)(void);
  void (*born)(struct life *), (*ending)(struct life *);
  void (*closing_library)(void), (*closed_library)(void);
  /* The layer handles the signal. What the program asks for it is then only noted. */
  int has_signal;
  /* The child of a vfork shares this memory, and has handlers of its own. */
  pid_t process;
  struct sigaction programs_action;
};

extern struct hooks hooks __asm__("ranklens_hooks");

static inline pid_t thread_id(void) { return (pid_t)syscall(SYS_gettid); }

static inline int program_handles_signal(void) {
  return hooks.programs_action.sa_handler != SIG_DFL && hooks.programs_action.sa_handler != SIG_IGN;
}
